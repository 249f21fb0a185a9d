//! `include_dir!` does not tell Cargo which files it read, so an edited example would stay as it was bundled.

fn main() {
    println!("cargo::rerun-if-changed=examples");
}
