//! Generates the contract's code, with no system `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=onn.proto");
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".")
        .compile_fds(protox::compile(["onn.proto"], ["."])?)?;
    Ok(())
}
