//! `adopt`: records what is committed as a node's result for its present key, with no render.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::json;

use super::ByHand;
use crate::graph::{Agreed, Loading, Mount};
use crate::local;
use crate::pass::{
    Adopted, Doubt, Error, Outcome, Result, Revisions, Row, adopt_page, adopt_withheld, likenesses,
    moved_facets, semantic_diff,
};
use crate::pure::compile::{Code, FileSlot, paging};
use crate::pure::glob::Glob;
use crate::pure::id::{BlobId, Digest, Slot};
use crate::pure::ledger::{Cost, Files, Key, Source, Standing, Status, Wake};
use crate::pure::plan::{self, Deferral, Hold, Position, Verdict};
use crate::pure::text;
use crate::pure::truth::{self, Evidence, Packed, Texts, Truth, json};
use crate::store::{self, NodeFiles, Owners, Published, merge, trust};

impl ByHand<'_> {
    /// Of a whole family, instances that have neither a truth nor a file are left to render.
    pub fn adopt(&mut self, name: &str) -> Result<()> {
        let mut named = self.mount(name)?;
        if named
            .intent()
            .hold()
            .is_some_and(|hold| Code::READING_CHANGED.is(hold))
        {
            self.take_new_reading(&named)?;
            named = self.mount(name)?;
        }
        if let Some(problem) = named.intent().hold() {
            return Err(Error::Refused(format!(
                "{} cannot be adopted: {}",
                named.name,
                self.store.root.describe(problem)
            )));
        }
        local::load_standings(&self.store)?;
        let mut revisions = Revisions::default();
        let mut unowned = self.unowned(&named)?;
        for mount in self.reader.expand(named.clone(), &self.store)? {
            let found = unowned
                .remove(mount.key().unwrap_or_default())
                .unwrap_or_default();
            self.refuse_if_uncommitted(&mount.dir)?;
            if let Some(row) =
                adopt_withheld(self.context, &mut self.store, &mut self.reader, &mount)?
            {
                self.rows.push(row);
            } else if !named.is_family()
                || !found.is_empty()
                || self.store.node(&mount.dir)?.truth_id()?.is_some()
            {
                self.adopt_one(&mount, found, &mut revisions)?;
            }
        }
        Ok(())
    }

    /// Lifts the hold on a job that an earlier release read differently.
    fn take_new_reading(&mut self, mount: &Mount) -> Result<()> {
        let name = &mount.intent().name;
        let loading = Loading {
            save: true,
            ..Loading::default()
        };
        let agreed = Agreed::Of(name.clone());
        self.graph = Some(loading.load_with(
            agreed,
            self.context,
            &mut self.store,
            &mut self.reader.watched,
        )?);
        self.rows.push(Row::because(
            name,
            Outcome::Skipped,
            "took this release's reading of its contract",
        ));
        Ok(())
    }

    /// The files under the node's `publish` globs that nobody owns, by the key of the instance that they go with.
    fn unowned(&mut self, mount: &Mount) -> Result<HashMap<String, Vec<String>>> {
        let intent = mount.intent();
        let mut found = HashMap::<_, Vec<_>>::default();
        if intent.runtime.publish.is_empty() {
            return Ok(found);
        }
        let owners = Owners::read(&self.store)?;
        if intent.runtime.by_block {
            for member in self.reader.expand(mount.clone(), &self.store)? {
                if let Ok((_, target)) = paging::paths(intent, member.key())
                    && owners.of(&target).is_empty()
                    && store::never_published(&target, self.store.root, mount.graph.nodes())
                        .is_none()
                    && self.store.project_hash(&target)?.is_some()
                {
                    found.insert(member.key().unwrap_or_default().to_owned(), vec![target]);
                }
            }
            return Ok(found);
        }
        let members = if intent.family {
            self.reader.members(mount, &self.store)?
        } else {
            Default::default()
        };
        let mut keys: HashMap<_, Vec<_>> = HashMap::default();
        for key in members.iter().filter_map(Mount::key) {
            let glob = intent
                .files
                .iter()
                .find(|slot| slot.each && Glob(&slot.glob).matches(key))
                .map_or("*", |slot| &slot.glob);
            likenesses(key, glob)
                .into_iter()
                .enumerate()
                .for_each(|likeness| keys.entry(likeness).or_default().push(key));
        }
        for glob in &intent.runtime.publish {
            let listing = self
                .reader
                .watched
                .list(&FileSlot::new(glob.clone(), false, 0))?;
            // Where its output's globs take in all of an input's, what matches the input is an input.
            let is_input = |path: &str| {
                intent.files.iter().any(|slot| {
                    Glob(glob).covers(&slot.glob) && store::Watched::matches(slot, path)
                })
            };
            for path in listing
                .files
                .iter()
                .map(|file| &file.path)
                .filter(|path| owners.of(path).is_empty() && !is_input(path))
            {
                let unique = |likeness| {
                    keys.get(&likeness)
                        .filter(|keys| keys.len() == 1)
                        .map(|keys| keys[0])
                };
                let key = if intent.family {
                    likenesses(path, glob)
                        .into_iter()
                        .enumerate()
                        .find_map(unique)
                } else {
                    Some("")
                };
                let may_own = store::never_published(path, self.store.root, mount.graph.nodes())
                    .is_none()
                    && !path.split('/').any(|step| step.starts_with(".git"))
                    && self
                        .store
                        .project_file(path)?
                        .is_some_and(|entry| entry.is_file());
                if let Some(key) = key.filter(|_| may_own) {
                    found.entry(key.to_owned()).or_default().push(path.clone());
                }
            }
        }
        Ok(found)
    }

    /// These versions of files, for postconditions. One that history does not reach is left out.
    fn texts(&self, files: &Files, blobs: &BTreeMap<String, BlobId>) -> Result<Packed> {
        let mut found = Vec::new();
        for (path, hash) in files {
            let id = self.store.written(path, *hash, blobs.get(path))?;
            found.extend(
                id.and_then(|id| self.store.objects().read(id).ok())
                    .map(|bytes| (path, bytes)),
            );
        }
        Ok(Texts::of(
            found
                .iter()
                .map(|(path, bytes)| (path.as_str(), bytes.as_slice())),
        ))
    }

    fn adopt_one(
        &mut self,
        mount: &Mount,
        found: Vec<String>,
        revisions: &mut Revisions,
    ) -> Result<()> {
        let standing = self.ready(mount)?;
        let intent = mount.intent();
        let now = self.context.settings.now();
        let objects = self.store.objects();
        let path = format!("{}/{}", self.store.root.node(&mount.dir), store::TRUTH);
        let refused =
            |why: String| Error::Refused(format!("{} cannot be adopted: {why}", mount.name));
        let mut outputs = Files::new();
        for path in found.iter().chain(standing.files.keys()) {
            outputs.extend(
                self.store
                    .project_hash(path)?
                    .map(|hash| (path.clone(), hash)),
            );
        }
        let own = self.store.own_files(&outputs)?.into_iter();
        let blobs: BTreeMap<_, _> = own
            .map(|file| (file.path, file.entry.id.to_string().into()))
            .collect();
        let files = self.store.node(&mount.dir)?;
        let listed = |files: &Files| Truth::from_iter([("files".to_owned(), json!(files))]);
        let truth = match files.truth_id()? {
            Some(id) => json::parse_truth(&objects.read(id)?)
                .map_err(|error| refused(format!("{path} {error}")))?,
            None if !outputs.is_empty() => listed(&standing.files),
            None => return Err(refused(format!("{path} is not committed"))),
        };
        let truth = if truth == listed(&standing.files) && !intent.runtime.publish.is_empty() {
            listed(&outputs)
        } else {
            truth
        };
        let truth = Packed::of_truth(&truth);
        if let Some(odd) = files
            .published_files()?
            .iter()
            .find(|file| !file.entry.is_file())
        {
            return Err(refused(format!("`{}` is not a plain file", odd.path)));
        }

        let mut inputs = self.reader.inputs(mount, &self.store)?;
        if inputs.lacks_history() {
            return Err(refused(Deferral::Shallow.to_string()));
        }
        for listing in inputs.listings.iter_mut().filter(|listing| {
            listing
                .files
                .iter()
                .any(|file| outputs.contains_key(&file.path))
        }) {
            *listing = listing.without(&|path| outputs.contains_key(path)).into();
            inputs
                .tokens
                .insert(listing.slot.clone(), Some(listing.token.clone()));
        }
        let mut seen = BTreeMap::new();
        for producer in inputs
            .producers
            .iter()
            .filter(|_| !intent.postconditions.is_empty())
        {
            let instances = producer.instances().map(|it| (&it.name, &it.dir));
            for (name, dir) in
                instances.chain([(&producer.mount.intent().name, &producer.mount.dir)])
            {
                seen.extend(self.store.node(dir)?.truth()?.map(|truth| (name, truth)));
            }
        }
        let prior = standing
            .world_model
            .map(|named| merge::find_published(&self.store, &mount.dir, named))
            .transpose()?
            .flatten();
        let prior = NodeFiles::at(
            objects,
            prior
                .map(|prior| objects.edit(None, &prior.edits()))
                .transpose()?,
        )
        .packed_truth()?;
        let before = prior
            .as_ref()
            .map(|prior| intent.canonicalizer.apply(prior, now));
        let mut texts = Texts::default();
        if Texts::are_read_by(&intent.postconditions) {
            texts = Texts {
                files: self.texts(&outputs, &blobs)?,
                prior_files: self.texts(&standing.files, &standing.blobs)?,
            };
        }
        let seen = Packed::of(&json!(seen));
        let evidence = Evidence {
            prior: prior.as_ref().map(Packed::part).unwrap_or_default(),
            inputs: seen.part(),
            texts: &texts,
            now,
            attested: None,
        };
        let material = truth::check(
            &truth,
            &intent.canonicalizer,
            &intent.postconditions,
            &evidence,
        )
        .map_err(|why| refused(why.to_string()))?;

        // No render has seen the pending events, so they stay pending.
        let unfed = Standing {
            pending: Vec::new(),
            ..Standing::clone(&standing)
        };
        let mut key = match plan::compare(&Position {
            intent,
            standing: &unfed,
            inputs: &inputs.tokens,
            producers_waiting: false,
            now,
            retry: true,
        }) {
            Verdict::Due(due) => due.key,
            Verdict::Current
                if standing.flaw.is_none()
                    && outputs == standing.files
                    && Doubt::of(&mount.dir, &self.store)?.is_empty()
                    && !trust::lacks_our_word(self.store.repo, files)? =>
            {
                return Ok(());
            }
            _ => standing.last_key().cloned().unwrap_or(Key {
                contract: intent.contract_fingerprint,
                inputs: inputs.tokens.clone(),
            }),
        };
        let mut page = None;
        if intent.runtime.by_block {
            let predecessor = self.reader.predecessor(mount, &self.store)?;
            let adopted = adopt_page(
                self.context,
                mount,
                predecessor.as_ref(),
                &key,
                &inputs,
                revisions,
                &self.store,
            )
            .map_err(|error| match error {
                Error::Held(Hold::Contract(why)) => refused(why),
                other => other,
            })?;
            if adopted.is_incomplete {
                key.inputs.insert(Slot::BLOCKS.into(), None);
            }
            page = Some(adopted);
        }
        let published = Published {
            watched: inputs.record(mount, &self.store)?,
            ..Published::store(objects, &truth, files.projections()?)?
        };
        let wake = Wake::by(Source::External, "manual");
        let mut receipt = standing.next(&mount.name, intent.id.as_ref(), now, key, wake);
        (receipt.status, receipt.cost, receipt.world_model) = (
            Status::Rendered,
            Cost::free(Cost::MANUAL),
            Some(published.world_model),
        );
        (receipt.semantic_diff, receipt.fingerprints, receipt.files) = (
            semantic_diff(before.as_ref(), &material),
            material.fingerprints,
            outputs,
        );
        receipt.blobs = blobs;
        let paths: std::collections::BTreeSet<_> =
            standing.files.keys().chain(receipt.files.keys()).collect();
        let changed = paths
            .into_iter()
            .filter(|path| standing.files.get(*path) != receipt.files.get(*path));
        receipt.semantic_diff.note_files(changed.cloned().collect());
        if let Some(Adopted { traces, .. }) = page {
            receipt.calls = traces
                .calls
                .map(|id| objects.read(id))
                .transpose()?
                .map(|bytes| Digest::of(&**bytes));
            self.store.put_traces(&mount.dir, traces)?;
        }
        if standing.failure.is_some() {
            self.store.drop_asides(&mount.dir)?;
        }
        self.store
            .append(&mount.dir, &mut receipt, Some(&published))?;
        let moved = moved_facets(&standing.fingerprints, &receipt.fingerprints);
        let files = &receipt.semantic_diff.files;
        let taken =
            (!files.is_empty()).then(|| format!("recorded {} as committed", text::list(files, 3)));
        let notes: Vec<_> = taken
            .into_iter()
            .chain(page.and_then(|page| page.describe_missing()))
            .collect();
        self.rows.push(Row {
            moved,
            cause: Some("adopted".to_owned()),
            reason: (!notes.is_empty()).then(|| notes.join("; ")),
            ..Row::new(&mount.name, Outcome::Rendered)
        });
        Ok(())
    }
}
