//! The last step of a pass: receipts for what happened, the files that go with them, and actions.

mod landing;
mod news;
pub mod overtaken;
pub mod receipts;
mod sender;
mod telling;
mod unpublish;
pub mod withdraw;
pub mod withheld;
