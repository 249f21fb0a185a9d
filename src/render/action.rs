//! Runs an action's command. It is run like a function, and owes no result.

use super::{Order, Render, Stop, Workspace};

pub enum Delivery {
    Done,
    /// It said so itself. With its standard error, which is never committed.
    Failed(String, Vec<u8>),
    /// It may or may not have had its effect.
    CutOff(String),
    /// It did not start, or the pass is ending.
    Deferred(String),
}

pub fn act(workspace: &Workspace, order: &Order, key: &str) -> Delivery {
    let mut render = match Render::new(workspace, order) {
        Ok(render) => render,
        Err(why) => return Delivery::Deferred(why.0),
    };
    render
        .environment
        .variables
        .insert("PROSE_ACTION_KEY".to_owned(), key.into());
    let attempt = render.shell(
        order
            .intent
            .runtime
            .command
            .as_deref()
            .unwrap_or("exit 127"),
        None,
    );
    let fault = match (attempt.stop, attempt.report.fault(&order.intent.errors)) {
        // A script can have done its work by the time that it misses a program.
        (Some(Stop::Missing(why)), _) => {
            return Delivery::CutOff(render.explain(&why, &attempt.stderr));
        }
        (Some(Stop::Interrupted), _) => {
            return Delivery::Deferred("the pass was interrupted".to_owned());
        }
        (Some(Stop::Failed(fault)), None) if attempt.was_cut_off => {
            return Delivery::CutOff(fault.message.replace("the render", "it"));
        }
        (_, Some(fault)) | (Some(Stop::Failed(fault)), None) => fault,
        (None, None) => return Delivery::Done,
    };
    Delivery::Failed(
        render.explain(&fault.message.replace("the render", "it"), &attempt.stderr),
        render.environment.secrets.redact(&attempt.stderr),
    )
}
