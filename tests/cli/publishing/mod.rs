//! Files that nodes write into the project.

pub mod blocks;
pub mod corrections;
pub mod editing;
pub mod pages;
pub mod publish;
