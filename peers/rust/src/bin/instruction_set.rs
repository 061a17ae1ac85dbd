//! Prints the instruction set that covary picks on this processor, by the same call.

fn main() {
    let arch = format!("{:?}", pulp::Arch::new());
    match arch.split('(').next().unwrap_or_default() {
        "V4" => println!("AVX-512"),
        "V3" => println!("AVX2"),
        other => println!("{other}"),
    }
}
