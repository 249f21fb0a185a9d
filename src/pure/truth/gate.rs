//! The part of the gate that looks at the truth itself.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::cel::{self, Condition};
use super::{Canonicalizer, Material, Packed, Part, freshness};
use crate::pure::id::{Facet, Instant};
use crate::pure::text;

const MAX_MEMBERS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Postcondition {
    /// `p1`, `p2`, … in the order of the contract.
    pub id: String,
    pub text: String,
    /// Checked by code if present, else attested by the render.
    pub cel: Option<String>,
}

/// The text of each file that a node publishes, by path: as the render left it, and as it found it.
#[derive(Default)]
pub struct Texts {
    pub files: Packed,
    pub prior_files: Packed,
}

impl Texts {
    pub fn are_read_by(postconditions: &[Postcondition]) -> bool {
        postconditions.iter().any(|condition| {
            condition
                .cel
                .as_ref()
                .is_some_and(|source| source.contains("files"))
        })
    }

    /// Line ends and a byte-order mark make no difference to a condition.
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Packed {
        Packed::of(
            &files
                .into_iter()
                .map(|(path, bytes)| (path, text::of_file(bytes)))
                .collect(),
        )
    }
}

/// What a postcondition may look at beside the truth.
pub struct Evidence<'a> {
    pub prior: Part<'a>,
    pub inputs: Part<'a>,
    pub texts: &'a Texts,
    pub now: Instant,
    /// The ids that an agent vouched for. `None` vouches for all, as a command does by exiting 0.
    pub attested: Option<&'a [String]>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "truth.json has no key `{0}`, which the contract declares; write it, as null if there is nothing to say"
    )]
    MissingFacet(String),
    #[error(
        "`{0}` is a family, so its value must be an object with a key for each member, and not its placeholder"
    )]
    FamilyNotAnObject(Facet),
    #[error("`{0}` has more members than the limit of 100,000")]
    TooManyMembers(Facet),
    #[error(
        "`{0}` holds none of the fields listed as `Material:`, so no change to it would be seen; write them, or mend the list"
    )]
    NothingMaterial(Facet),
    #[error(
        "`valid_until` is {0}; write an RFC 3339 instant such as \"2026-03-02T09:00:00Z\", a date such as \"2026-03-02\", or null"
    )]
    ValidUntil(String),
    #[error("a postcondition does not hold: {0}")]
    Broken(String),
    #[error("a postcondition could not be checked ({1}): {0}")]
    Unchecked(String, cel::Error),
    #[error("postcondition {id} was not attested: {text}")]
    Unattested { id: String, text: String },
}

impl Refusal {
    /// The `reason.code` of the failed receipt.
    pub fn code(&self) -> &'static str {
        match self {
            Self::MissingFacet(_) => "facet_missing",
            Self::FamilyNotAnObject(_) | Self::ValidUntil(_) => "truth_invalid",
            Self::TooManyMembers(_) => "limit",
            Self::NothingMaterial(_) => "nothing_material",
            Self::Broken(_) | Self::Unchecked(..) => "postcondition_failed",
            Self::Unattested { .. } => "postcondition_unattested",
        }
    }
}

/// Lets a truth through, with its fingerprints, or says why not.
pub fn check(
    truth: &Packed,
    canonicalizer: &Canonicalizer,
    postconditions: &[Postcondition],
    evidence: &Evidence,
) -> Result<Material, Refusal> {
    let declared: HashSet<_> = canonicalizer.keys().collect();
    let fields: HashMap<_, _> = truth
        .part()
        .fields()
        .filter(|(key, _)| declared.contains(key))
        .collect();
    for facet in &canonicalizer.facets {
        let value = fields
            .get(facet.key())
            .ok_or_else(|| Refusal::MissingFacet(facet.key().to_owned()))?;
        if facet.name.family().is_some() {
            // A member with the placeholder's name would have the name of the family's fingerprint.
            if !value.is_object()
                || value
                    .get(&facet.name.as_str()[facet.key().len() + 1..])
                    .is_some()
            {
                return Err(Refusal::FamilyNotAnObject(facet.name.clone()));
            } else if value.fields().count() > MAX_MEMBERS {
                return Err(Refusal::TooManyMembers(facet.name.clone()));
            }
        }
    }
    if let Some(value) = freshness::unreadable(truth.part()) {
        return Err(Refusal::ValidUntil(
            super::json::to_value(&value)
                .to_string()
                .chars()
                .take(60)
                .collect(),
        ));
    }
    let material = canonicalizer.apply(truth, evidence.now);
    if let Some(facet) = material.blind {
        return Err(Refusal::NothingMaterial(facet));
    }
    for Postcondition { id, text, cel } in postconditions {
        if let Some(source) = cel {
            let variables = [
                ("truth", truth.part()),
                ("prior", evidence.prior),
                ("inputs", evidence.inputs),
                ("files", evidence.texts.files.part()),
                ("prior_files", evidence.texts.prior_files.part()),
            ];
            let holds = Condition::parse(source)
                .and_then(|condition| condition.holds_for(&variables, evidence.now));
            if !holds.map_err(|error| Refusal::Unchecked(text.clone(), error))? {
                return Err(Refusal::Broken(text.clone()));
            }
        } else if evidence
            .attested
            .is_some_and(|attested| !attested.contains(id))
        {
            return Err(Refusal::Unattested {
                id: id.clone(),
                text: text.clone(),
            });
        }
    }
    Ok(material)
}
