//! Generates the contract's code, with no system `protoc`.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=onn.proto");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).open_file("onn.proto")?;
    fs::write(
        Path::new(&env::var("OUT_DIR")?).join("onn.bin"),
        compiler.encode_file_descriptor_set(),
    )?;
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".")
        // Its table would be read as a documentation test.
        .disable_comments(["onn.v1.Inference"])
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
