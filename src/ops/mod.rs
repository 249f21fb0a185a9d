//! What people ask for, each built on the pass or on the layers under it. Only `cli` imports these.

pub mod add;
pub mod answer;
pub mod author;
pub mod by_hand;
pub mod cron;
pub mod examples;
pub mod explain;
pub mod hooks;
pub mod launch;
pub mod merge;
pub mod review;
pub mod run;
pub mod serve;
pub mod sync;
pub mod testing;
pub mod verify;
