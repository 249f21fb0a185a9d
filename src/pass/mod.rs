//! The pass: decide each node in dependency order, render what is due, and commit. It prints nothing and pushes nothing.
//!
//! `facts` gathers what `plan` decides on, `ways` renders, and `record` turns the results into receipts. `visit` takes
//! one node through those steps, and `round` has the loop. `survey` is the same walk with no transaction, so it cannot write.

mod consent;
mod destination;
mod facts;
mod quiet;
mod reconcile;
mod record;
mod report;
mod request;
mod round;
mod scope;
mod state;
mod survey;
mod tally;
mod visit;
mod walk;
mod ways;

pub use destination::{Destination, Work};
pub use facts::actions::{FailedAction, failed_actions, waiting};
pub use facts::changes::Chooser;
pub use facts::inputs::Inputs;
pub use facts::names::likenesses;
pub use facts::reader::Reader;
pub use facts::task::Task;
pub use record::withdraw::{Proposal, WITHDRAWN};
pub use record::withheld::adopt_withheld;
pub use report::{Estimate, Observer, Outcome, Report, Row};
pub use request::Request;
pub use state::{AgentState, Pass};
pub use survey::{Survey, suppose, survey};
pub use tally::moved_facets;
pub use ways::adoption::{Adopted, adopt_page};
pub use ways::doubts::{Doubt, WrittenPage};
pub use ways::holder::remembers_corrections;
pub use ways::job::{Job, Made, Stakes, changed_files, semantic_diff};
pub use ways::memory::remembered_blocks;
pub use ways::ready::Ready;
pub use ways::rejected::keep_peoples_work;
pub use ways::revisions::Revisions;

pub use crate::graph::{Error, Result};
