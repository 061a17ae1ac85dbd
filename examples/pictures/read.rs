//! Reads pictures from IDX files, which is how MNIST comes, or from a tree of image files.

use super::Picture;
use crate::plot::Outcome;
use image::imageops::FilterType;
use image::{DynamicImage, ImageResult, Rgb, RgbImage, Rgba};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// The first file in `folder` whose name, in lower case, holds `part`.
pub fn find(folder: &Path, part: &str) -> Outcome<Option<PathBuf>> {
    Ok(files(folder, 1)?.into_iter().find(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains(part))
    }))
}

/// All but those that are hidden, or in a hidden folder.
fn files(folder: &Path, depth: usize) -> Outcome<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name();
    let shown = walk.into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let entries = shown.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    let files = entries.into_iter().filter(|entry| entry.file_type().is_file());
    Ok(files.map(walkdir::DirEntry::into_path).collect())
}

/// A file's contents, unzipped if its name ends in `.gz`.
pub(super) fn bytes(path: &Path) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|mut file| match path.extension() {
            Some(gz) if gz == "gz" => {
                flate2::read::MultiGzDecoder::new(file).read_to_end(&mut bytes)
            }
            _ => file.read_to_end(&mut bytes),
        })
        .map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(bytes)
}

/// Square grey pictures from an IDX file.
pub fn read_idx(path: &Path) -> Outcome<Vec<Picture>> {
    let bytes = bytes(path)?;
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

/// What is kept beside pictures. Any other file is a picture, or an error.
const NOT_PICTURES: [&str; 14] =
    ["", "csv", "db", "gz", "html", "ini", "json", "md", "py", "tsv", "txt", "xml", "yaml", "zip"];

/// Every picture under `folder`, cut square and scaled to `side`, with the folder that holds it.
/// They are in colour if any is.
pub fn read_tree(folder: &Path, side: u32) -> Outcome<Vec<(PathBuf, Picture)>> {
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for path in files(folder, usize::MAX)? {
        let extension = path.extension().unwrap_or_default();
        match decode(&path) {
            Ok(image) => {
                let image = opaque(image).resize_to_fill(side, side, FilterType::Lanczos3);
                found.push((path, image.into_rgb8()));
            }
            Err(_) if NOT_PICTURES.iter().any(|other| extension.eq_ignore_ascii_case(other)) => {
                others.push(path);
            }
            Err(error) => {
                let advice = "convert it to PNG, JPEG, BMP, GIF, PNM, TIFF or WebP, or remove it";
                return Err(format!("{}: {error}; {advice}", path.display()).into());
            }
        }
    }
    if let Some(first) = others.first() {
        eprintln!("files that are no pictures: {}, such as {}", others.len(), first.display());
    }
    let mut pixels = found.iter().flat_map(|(_, image)| image.pixels());
    let has_colour = pixels.any(|&Rgb([red, green, blue])| red != green || green != blue);
    let pictures = found.into_iter().map(|(mut path, image)| {
        let bytes = image.iter().copied().step_by(if has_colour { 1 } else { 3 });
        path.pop();
        (path, from_bytes(side as usize, &Vec::from_iter(bytes)))
    });
    Ok(pictures.collect())
}

fn decode(path: &Path) -> ImageResult<DynamicImage> {
    image::io::Reader::open(path)?.with_guessed_format()?.decode()
}

/// On white, or on black if white would hide all of it.
fn opaque(image: DynamicImage) -> DynamicImage {
    if !image.color().has_alpha() {
        return image;
    }
    let image = image.into_rgba8();
    let mut visible = image.pixels().filter(|pixel| pixel[3] > 0).peekable();
    let is_white =
        visible.peek().is_some() && visible.all(|pixel| pixel.0[..3].iter().all(|&c| c > 224));
    let ground = if is_white { 0.0 } else { 255.0 };
    let blend = |x, y| {
        let Rgba([red, green, blue, alpha]) = *image.get_pixel(x, y);
        let alpha = f32::from(alpha) / 255.0;
        Rgb([red, green, blue]
            .map(|c| (alpha * f32::from(c) + (1.0 - alpha) * ground).round() as u8))
    };
    RgbImage::from_fn(image.width(), image.height(), blend).into()
}

fn from_bytes(side: usize, bytes: &[u8]) -> Picture {
    Picture { side, values: bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect() }
}
