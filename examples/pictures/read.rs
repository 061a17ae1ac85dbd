//! Reads pictures from IDX files, which is how MNIST comes, or from a tree of PNG and JPEG files.

use super::Picture;
use crate::plot::Outcome;
use image::ImageFormat;
use image::imageops::FilterType;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// The first file in `folder` whose name holds `part`.
pub fn find(folder: &Path, part: &str) -> Outcome<Option<PathBuf>> {
    Ok(files(folder, 1)?
        .into_iter()
        .find(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(part))))
}

fn files(folder: &Path, depth: usize) -> Outcome<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name();
    let entries =
        walk.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let files =
        entries.into_iter().filter(|entry| entry.file_type().is_file() && !is_hidden(entry));
    Ok(files.map(walkdir::DirEntry::into_path).collect())
}

/// Square grey pictures from an IDX file, which is unzipped if its name ends in `.gz`.
pub fn read_idx(path: &Path) -> Outcome<Vec<Picture>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    match path.extension() {
        Some(gz) if gz == "gz" => flate2::read::GzDecoder::new(file).read_to_end(&mut bytes),
        _ => file.read_to_end(&mut bytes),
    }
    .map_err(|error| format!("{}: {error}", path.display()))?;
    let (header, values) = bytes.split_at(bytes.len().min(16));
    let words = header.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word) as usize);
    match words.collect::<Vec<_>>()[..] {
        // The first word means bytes, in three dimensions.
        [0x803, count @ (1..), side @ 1..=4096, width]
            if width == side && values.len() == count * side * side =>
        {
            Ok(values.chunks(side * side).map(|bytes| from_bytes(side, bytes)).collect())
        }
        _ => Err(format!("{} is not a whole IDX file of square pictures", path.display()).into()),
    }
}

/// Every picture under `folder`, cut square and scaled to `side`, with the folder that holds it.
/// They are in colour if any is.
pub fn read_tree(folder: &Path, side: u32) -> Outcome<Vec<(PathBuf, Picture)>> {
    let mut found = Vec::new();
    for path in files(folder, 16)? {
        if let Ok(ImageFormat::Png | ImageFormat::Jpeg) = ImageFormat::from_path(&path) {
            let image =
                image::open(&path).map_err(|error| format!("{}: {error}", path.display()))?;
            found.push((path, image.resize_to_fill(side, side, FilterType::Lanczos3)));
        }
    }
    let has_colour = found.iter().any(|(_, image)| image.color().has_color());
    let pictures = found.into_iter().map(|(mut path, image)| {
        let bytes =
            if has_colour { image.into_rgb8().into_raw() } else { image.into_luma8().into_raw() };
        path.pop();
        (path, from_bytes(side as usize, &bytes))
    });
    Ok(pictures.collect())
}

fn from_bytes(side: usize, bytes: &[u8]) -> Picture {
    Picture { side, values: bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect() }
}
