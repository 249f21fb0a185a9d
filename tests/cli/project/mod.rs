//! The project itself: its manual, and the state of its releases.

pub mod first_release;
pub mod manual;
pub mod reference;
pub mod second_release;
pub mod skill;
