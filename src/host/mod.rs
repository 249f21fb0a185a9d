//! What lies outside the program: git, the forge, and the settings. Nothing here knows the state format.

pub mod disk;
mod env_file;
pub mod forge;
pub mod git;
pub mod reach;
pub mod settings;
pub mod shared_config;
pub mod tape;
