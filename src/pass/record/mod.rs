//! The last step of a pass: receipts for what happened, the files that go with them, and actions.

mod landing;
pub mod overtaken;
pub mod receipts;
mod sender;
mod unpublish;
pub mod withdraw;
pub mod withheld;
