//! Who vouches for a truth. Only the render or `adopt` that published it can, never a receipt that copies it forward.

use crate::host::git::{self, Repo, Signers};
use crate::pure::id::{NodeDir, NodeId, NodeName};
use crate::pure::ledger::{self, Receipt};
use crate::store::{Log, NodeFiles, Result};

pub fn have_signed(signers: &Signers, receipt: &Receipt) -> git::Result<bool> {
    receipt.signature().map_or(Ok(false), |signature| {
        signers.keygen.verifies(
            &signers.path,
            &receipt.id.to_string(),
            signature,
            receipt.as_of.timestamp(),
        )
    })
}

/// Whether they signed it as a receipt of this node. Another node's receipts could be copied here whole.
pub fn stand_behind(
    signers: &Signers,
    receipt: &Receipt,
    dir: &NodeDir,
    id: Option<&NodeId>,
) -> git::Result<bool> {
    let key = |dir: &NodeDir| NodeName::split(dir.as_str()).1.map(str::to_owned);
    let was_renamed =
        id.is_some() && receipt.node_id.as_ref() == id && key(&receipt.node.dir()) == key(dir);
    Ok((receipt.node.dir() == *dir || was_renamed) && have_signed(signers, receipt)?)
}

/// True also of a node that has no truth.
pub fn vouch_for(
    signers: &Signers,
    files: NodeFiles,
    dir: &NodeDir,
    id: Option<&NodeId>,
) -> Result<bool> {
    if files.published_tree()?.is_none() {
        return Ok(true);
    }
    for receipt in publishers(files)? {
        if stand_behind(signers, &receipt, dir, id)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The latest render, if what is published is its work: as each line has it, since after a merge one receipt
/// may be there with several signatures, and for each side of a fork.
pub fn publishers(files: NodeFiles) -> Result<Vec<Receipt>> {
    let here = files.published()?.map(|published| published.world_model);
    let logs = files.log_files(Log::Receipts)?;
    let recent = logs
        .last()
        .map(|newest| files.objects.read(newest.entry.id))
        .transpose()?
        .and_then(|bytes| ledger::Ledger::recent(&bytes));
    let (ledger, logs) = match recent {
        Some(ledger) => (ledger, &logs[logs.len() - 1..]),
        None => (files.ledger()?.0, &logs[..]),
    };
    let is_as_it_left_it = |tip: &Receipt, render: &Receipt| {
        render.world_model == here && (tip.world_model, &tip.files) == (here, &render.files)
    };
    let latest = ledger.tips().into_iter().filter_map(|tip| {
        ledger
            .chain(tip)
            .find(|it| it.is_render())
            .filter(|render| is_as_it_left_it(tip, render))
    });
    let (ids, mut found): (Vec<_>, _) = (latest.map(|render| render.id).collect(), Vec::new());
    files.scan(logs, Receipt::parse, |receipt| {
        found.extend(ids.contains(&receipt.id).then_some(receipt))
    })?;
    Ok(found)
}

/// Whether this clone signs, and its key has not vouched for what is published.
pub fn lacks_our_word(repo: &Repo, files: NodeFiles) -> Result<bool> {
    if !repo.config_flag("prose.sign") {
        return Ok(false);
    }
    let keygen = repo.keygen();
    let probe = "a test of the key";
    let ours = keygen.signer(probe, &repo.sign(probe)?)?;
    for receipt in publishers(files)? {
        if receipt
            .signature()
            .map(|signature| keygen.signer(&receipt.id.to_string(), signature))
            .transpose()?
            .flatten()
            == ours
        {
            return Ok(false);
        }
    }
    Ok(true)
}
