//! All patterns as one automaton that consumes a path name by name.
//!
//! A glob set can only say whether a whole path matches. The resolver must also step through a tree a
//! name at a time, ask what is protected beneath a folder, and learn which names to look for on the
//! disk. A property test holds the automaton to globset's answers.
//!
//! Each node is a position in some patterns, and a [`Cursor`] is the set of nodes that a path has
//! reached, with the patterns that have matched on the way.
//!
//! # Why no protected path slips through
//!
//! - A cursor follows every edge that fits, so no pattern shadows another and their order is irrelevant.
//! - A hit is inherited by each later step, so a rule covers all beneath what it matches. Only an
//!   exception of the same rule removes it.
//! - Patterns and names are folded alike, so letter case and Unicode form change nothing.
//! - A folder is never pasted into a glob, so odd characters in a home cannot disable its rules. The
//!   patterns under `~` and `${hermes}` exist once, and each such folder leads to them.
//!
//! It sees names only. Resolving links and `..` first is the caller's duty.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fold::fold;
use super::wildcard::{Wildcard, is_literal};
use crate::decision::Access;

pub(super) type NodeId = usize;
pub(super) const ROOT: NodeId = 0;

/// A set of accesses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Accesses(u8);

impl Accesses {
    pub(super) const ALL: Self = Self(3);

    pub(super) fn of(accesses: &[Access]) -> Self {
        Self(accesses.iter().fold(0, |bits, &access| bits | 1 << access as u8))
    }

    pub(super) fn has(self, access: Access) -> bool {
        self.0 & 1 << access as u8 != 0
    }
}

/// The kinds of entry that a pattern's last name matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Applies {
    Always,
    Files,
    Folders,
}

/// A pattern that has matched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Hit {
    pub(super) rule: usize,
    pub(super) pattern: usize,
    /// A system folder that is only write-protected. Links inside it lead all over the machine, and
    /// their targets are not claimed.
    pub(super) is_system_folder: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct End {
    pub(super) hit: Hit,
    pub(super) applies: Applies,
    pub(super) is_exception: bool,
    /// An ignore file's `!`. As in git, it undoes only the patterns before `hit.pattern` that match the same name.
    pub(super) is_negation: bool,
}

/// Whether a step lets `**` match the name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    AnyDepth,
    Nearby,
}

/// What to look for on a disk that minds case.
type Spellings = SmallVec<[OsString; 1]>;

#[derive(Debug, Clone, Default)]
struct Node {
    /// By folded name.
    literals: FxHashMap<Box<[u8]>, (NodeId, Spellings)>,
    wildcards: Vec<(Wildcard, NodeId)>,
    /// Nodes that are reached without consuming a name.
    also: SmallVec<[NodeId; 2]>,
    /// A `**`: stays reached at any depth.
    any_depth: bool,
    ends: SmallVec<[End; 1]>,
    /// What the patterns through this node deny.
    denies: Accesses,
}

impl Node {
    fn knows(&self, folded: &[u8]) -> bool {
        self.literals.contains_key(folded) || self.wildcards.iter().any(|(wildcard, _)| wildcard.matches(folded))
    }

    fn leads_on(&self) -> bool {
        !self.literals.is_empty() || !self.wildcards.is_empty()
    }
}

/// A position in the automaton, and the patterns that cover it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cursor {
    nodes: SmallVec<[NodeId; 6]>,
    pub(super) hits: SmallVec<[Hit; 2]>,
}

#[derive(Debug, Clone)]
pub(crate) struct Matcher {
    nodes: Vec<Node>,
}

impl Matcher {
    pub(super) fn new() -> Self {
        let mut nodes = Vec::with_capacity(256);
        nodes.push(Node { denies: Accesses::ALL, ..Node::default() });
        Self { nodes }
    }

    pub(super) fn add_node(&mut self) -> NodeId {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    /// Makes everything under `shared` apply under `node` too.
    pub(super) fn graft(&mut self, node: NodeId, shared: NodeId) {
        if !self.nodes[node].also.contains(&shared) {
            self.nodes[node].also.push(shared);
        }
    }

    /// The node for an absolute path, taken literally.
    pub(super) fn add_place(&mut self, path: &Path) -> NodeId {
        let mut node = ROOT;
        for name in names(path) {
            node = self.add_literal(node, name);
            self.nodes[node].denies = Accesses::ALL;
        }
        node
    }

    /// The node for a pattern, from `start`.
    pub(super) fn add_pattern(&mut self, start: NodeId, pattern: &str, denies: Accesses) -> Result<NodeId, String> {
        let mut node = start;
        self.nodes[node].denies.0 |= denies.0;
        for segment in pattern.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
            node = match segment {
                ".." => return Err("a pattern cannot hold `..`; give an absolute path".to_owned()),
                "**" => self.add_any_depth(node),
                _ if is_literal(segment) => self.add_literal(node, segment.as_ref()),
                _ => self.add_wildcard(node, Wildcard::new(segment)?),
            };
            self.nodes[node].denies.0 |= denies.0;
        }
        Ok(node)
    }

    pub(super) fn add_end(&mut self, node: NodeId, end: End) {
        self.nodes[node].ends.push(end);
    }

    fn add_literal(&mut self, node: NodeId, name: &OsStr) -> NodeId {
        let fresh = self.nodes.len();
        let edge = self.nodes[node].literals.entry(fold(name.as_encoded_bytes()).into());
        let (next, spellings) = edge.or_insert_with(|| (fresh, SmallVec::new()));
        if !spellings.iter().any(|spelling| spelling == name) {
            spellings.push(name.to_owned());
        }
        if *next == fresh { self.add_node() } else { *next }
    }

    fn add_wildcard(&mut self, node: NodeId, wildcard: Wildcard) -> NodeId {
        // Sharing an edge only saves room, and a look at all of them would take quadratic time.
        let mut recent = self.nodes[node].wildcards.iter().rev().take(256);
        if let Some((_, next)) = recent.find(|(known, _)| known.text == wildcard.text) {
            return *next;
        }
        let next = self.add_node();
        self.nodes[node].wildcards.push((wildcard, next));
        next
    }

    fn add_any_depth(&mut self, node: NodeId) -> NodeId {
        let known = [node].into_iter().chain(self.nodes[node].also.iter().copied());
        if let Some(next) = known.into_iter().find(|&next| self.nodes[next].any_depth) {
            return next;
        }
        let next = self.add_node();
        self.nodes[next].any_depth = true;
        self.graft(node, next);
        next
    }

    /// The cursor at the file system's root.
    pub(crate) fn start(&self) -> Cursor {
        let mut cursor = Cursor::default();
        self.reach(ROOT, &mut cursor);
        self.settle(&mut cursor, true);
        cursor
    }

    /// The cursor at an absolute path.
    pub(crate) fn walk(&self, path: &Path, is_folder: bool) -> Cursor {
        let mut names = names(path).peekable();
        let mut cursor = self.start();
        while let Some(name) = names.next() {
            cursor = self.step(&cursor, name, is_folder || names.peek().is_some());
        }
        cursor
    }

    /// The cursor at an entry of the folder that `cursor` is at.
    pub(crate) fn step(&self, cursor: &Cursor, name: &OsStr, is_folder: bool) -> Cursor {
        self.advance(cursor, name, is_folder, Reach::AnyDepth)
    }

    /// As [`Self::step`], with `**` matching no name, so that a search of the disk comes to an end.
    pub(crate) fn step_nearby(&self, cursor: &Cursor, name: &OsStr, is_folder: bool) -> Cursor {
        self.advance(cursor, name, is_folder, Reach::Nearby)
    }

    fn advance(&self, cursor: &Cursor, name: &OsStr, is_folder: bool, reach: Reach) -> Cursor {
        let name = fold(name.as_encoded_bytes());
        let mut next = Cursor { nodes: SmallVec::new(), hits: cursor.hits.clone() };
        for &id in &cursor.nodes {
            let node = &self.nodes[id];
            if node.any_depth && reach == Reach::AnyDepth {
                self.reach(id, &mut next);
            }
            if let Some((target, _)) = node.literals.get(&*name) {
                self.reach(*target, &mut next);
            }
            for (_, target) in node.wildcards.iter().filter(|(wildcard, _)| wildcard.matches(&name)) {
                self.reach(*target, &mut next);
            }
        }
        self.settle(&mut next, is_folder);
        next
    }

    fn reach(&self, id: NodeId, cursor: &mut Cursor) {
        if !cursor.nodes.contains(&id) {
            cursor.nodes.push(id);
            for &next in &self.nodes[id].also {
                self.reach(next, cursor);
            }
        }
    }

    /// Records the patterns that end here. An exception lifts its rule's hits at or above this
    /// depth only, so a folder named like one shelters nothing that matches beneath it.
    fn settle(&self, cursor: &mut Cursor, is_folder: bool) {
        let unfit = if is_folder { Applies::Files } else { Applies::Folders };
        let ends = cursor.nodes.iter().flat_map(|&id| &self.nodes[id].ends).filter(|end| end.applies != unfit);
        let is_negated = |end: &End| {
            ends.clone()
                .any(|later| later.is_negation && later.hit.rule == end.hit.rule && later.hit.pattern > end.hit.pattern)
        };
        for end in ends.clone().filter(|end| !end.is_exception && !is_negated(end)) {
            // Of one rule's patterns, the first that it lists is the one to name.
            match cursor
                .hits
                .iter_mut()
                .find(|hit| hit.rule == end.hit.rule && hit.is_system_folder == end.hit.is_system_folder)
            {
                Some(hit) => hit.pattern = hit.pattern.min(end.hit.pattern),
                None => cursor.hits.push(end.hit),
            }
        }
        for end in ends.filter(|end| end.is_exception && !end.is_negation) {
            cursor.hits.retain(|hit| hit.rule != end.hit.rule);
        }
    }

    /// The part of a cursor for patterns that match at any depth, such as `.env`. It has no hits.
    pub(crate) fn floating(&self, cursor: &Cursor) -> Cursor {
        self.part(cursor, |node| node.any_depth)
    }

    /// The part of a cursor for patterns that name a place, such as `~/.aws`. It has no hits.
    pub(crate) fn anchored(&self, cursor: &Cursor) -> Cursor {
        self.part(cursor, |node| !node.any_depth)
    }

    fn part(&self, cursor: &Cursor, keeps: impl Fn(&Node) -> bool) -> Cursor {
        let nodes = cursor.nodes.iter().copied().filter(|&id| keeps(&self.nodes[id]));
        Cursor { nodes: nodes.collect(), hits: SmallVec::new() }
    }

    fn ways_on<'a>(&'a self, cursor: &'a Cursor, access: Access) -> impl Iterator<Item = &'a Node> {
        cursor.nodes.iter().map(|&id| &self.nodes[id]).filter(move |node| node.denies.has(access))
    }

    /// The exact names that lead toward a denial from here.
    pub(crate) fn literal_names<'a>(&'a self, cursor: &'a Cursor, access: Access) -> impl Iterator<Item = &'a OsStr> {
        let edges = self.ways_on(cursor, access).flat_map(|node| node.literals.values());
        let edges = edges.filter(move |(next, _)| self.nodes[*next].denies.has(access));
        edges.flat_map(|(_, spellings)| spellings.iter().map(OsString::as_os_str))
    }

    pub(crate) fn has_wildcards(&self, cursor: &Cursor, access: Access) -> bool {
        let mut edges = self.ways_on(cursor, access).flat_map(|node| &node.wildcards);
        edges.any(|(_, next)| self.nodes[*next].denies.has(access))
    }

    /// Whether any pattern goes on from the cursor by this name.
    pub(crate) fn knows(&self, cursor: &Cursor, name: &OsStr) -> bool {
        let name = fold(name.as_encoded_bytes());
        cursor.nodes.iter().any(|&id| self.nodes[id].knows(&name))
    }

    /// Whether this name occurs in any pattern at all, a bare `*` aside.
    pub(crate) fn mentions(&self, name: &OsStr) -> bool {
        let name = fold(name.as_encoded_bytes());
        self.nodes.iter().any(|node| {
            node.literals.contains_key(&*name)
                || node.wildcards.iter().any(|(wildcard, _)| wildcard.text != "*" && wildcard.matches(&name))
        })
    }

    /// Whether a bare `*` goes on from the cursor.
    pub(crate) fn takes_any_name(&self, cursor: &Cursor) -> bool {
        cursor.nodes.iter().flat_map(|&id| &self.nodes[id].wildcards).any(|(wildcard, _)| wildcard.text == "*")
    }

    /// Whether some pattern that denies `access` has reached the cursor.
    pub(crate) fn is_live(&self, cursor: &Cursor, access: Access) -> bool {
        self.ways_on(cursor, access).next().is_some()
    }

    /// The positions from which a pattern goes on to protect particular names beneath: what makes
    /// `.git` or `~/.config` more than an ordinary folder.
    pub(super) fn rules_beneath(&self, cursor: &Cursor) -> SmallVec<[NodeId; 6]> {
        let special = |id: &NodeId| {
            let node = &self.nodes[*id];
            !node.any_depth && node.leads_on() && node.denies != Accesses::default()
        };
        let mut nodes: SmallVec<[NodeId; 6]> = cursor.nodes.iter().copied().filter(special).collect();
        nodes.sort_unstable();
        nodes
    }

    /// The denials that lie beneath `nodes`, nearest first.
    pub(super) fn hits_beneath(&self, nodes: &[NodeId]) -> Vec<Hit> {
        let mut seen = vec![false; self.nodes.len()];
        let mut queue: std::collections::VecDeque<NodeId> = nodes.iter().copied().collect();
        let mut hits = Vec::new();
        while let Some(id) = queue.pop_front() {
            if std::mem::replace(&mut seen[id], true) {
                continue;
            }
            let node = &self.nodes[id];
            if !nodes.contains(&id) {
                hits.extend(node.ends.iter().filter(|end| !end.is_exception).map(|end| end.hit));
            }
            let mut next: Vec<NodeId> = node.literals.values().map(|(next, _)| *next).collect();
            next.sort_unstable();
            queue.extend(next.into_iter().chain(node.wildcards.iter().map(|(_, next)| *next)));
            queue.extend(node.also.iter().copied().filter(|&next| !self.nodes[next].any_depth));
        }
        hits
    }
}

/// The names in a path, without its root.
fn names(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(name),
        _ => None,
    })
}
