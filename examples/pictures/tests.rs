use super::{read_labels, read_tree};
use image::{DynamicImage, GrayImage, Luma, LumaA, Rgb, Rgba};

fn labels(table: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, table).unwrap();
    read_labels(file.path(), "class_id").map_err(|error| error.to_string())
}

#[test]
fn ordinary_tables_give_the_same_classes() {
    let wide = "\u{feff}n\tclass_id\r\na\t7\r\nb\t7\r\nc\t12\r\n";
    for table in [
        b"n,class_id\na,7\nb,7 \nc,12".to_vec(),
        b"\xef\xbb\xbfclass_id\r\n7.0\r\n07\r\n1.2e1\r\n".to_vec(),
        b"My labels\n\nn; Class ID ;\n\xe9;7,0;\n;;\nb;7;\nc;12;\n;;\n".to_vec(),
        b"n, \"class_id\"\r\"a,b\", \"7\"\rb, 7\rc, 12\r".to_vec(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(labels(table).unwrap(), ["7", "7", "12"]);
    }
    assert_eq!(labels("class_id\n1.1\n1.10\n").unwrap(), ["1.1", "1.10"]);
}

#[test]
fn a_doubtful_table_is_refused_with_its_line() {
    for (table, says) in [
        ("n,class\na,7", "named class_id"),
        ("class_id,class_id\n1,2", "2 columns"),
        ("n,class_id\na,7\nb,", "line 3 has no class_id"),
        ("n,class_id\na,NA", "line 2 has no class_id"),
        ("n,class_id\na,3,7", "line 2 has 3 cells"),
        ("n;class_id\na;1\nb;1.000", "line 3 has 1.000"),
    ] {
        let message = labels(table).unwrap_err();
        assert!(message.contains(says), "{message}");
    }
}

/// A diagonal stroke on a ground.
fn stroke<P: image::Pixel>(ink: P, ground: P) -> image::ImageBuffer<P, Vec<P::Subpixel>> {
    image::ImageBuffer::from_fn(8, 8, |x, y| if x == y { ink } else { ground })
}

#[test]
fn a_drawing_is_the_same_in_any_format_and_on_a_transparent_ground() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let plain: GrayImage = stroke(Luma([0]), Luma([255]));
    for name in ["a.png", "b.BMP", "c.tiff", "d.pgm"] {
        plain.save(path(name)).unwrap();
    }
    DynamicImage::from(plain).to_rgba8().save(path("e.gif")).unwrap();
    stroke(Rgba([0u8, 0, 0, 255]), Rgba([0; 4])).save(path("f.png")).unwrap();
    stroke(LumaA([0, u16::MAX]), LumaA([0; 2])).save(path("g.png")).unwrap();
    std::fs::copy(path("a.png"), path("misnamed.jpg")).unwrap();
    std::fs::write(path("README.txt"), "Strokes").unwrap();
    stroke(Rgba([255u8; 4]), Rgba([0; 4])).save(path("white.png")).unwrap();

    let mut pictures = read_tree(folder.path(), 8).unwrap();
    let expected = |ink: bool| Vec::from_iter((0..64).map(|at| f32::from((at % 9 == 0) == ink)));
    assert_eq!(pictures.pop().unwrap().1.values, expected(true));
    assert_eq!(pictures.len(), 8);
    pictures.iter().for_each(|(_, picture)| assert_eq!(picture.values, expected(false)));

    std::fs::write(path("photo.heic"), b"\0\0\0\x18ftypheic").unwrap();
    let message = read_tree(folder.path(), 8).err().unwrap().to_string();
    assert!(message.contains("photo.heic") && message.contains("PNG"), "{message}");
}

#[test]
fn red_ink_is_dark() {
    let folder = tempfile::tempdir().unwrap();
    stroke(Rgb([255u8, 0, 0]), Rgb([255; 3])).save(folder.path().join("a.png")).unwrap();
    let (_, picture) = read_tree(folder.path(), 8).unwrap().remove(0);
    assert!(picture.shade(0) < 0.5 && picture.shade(1) == 1.0);
}
