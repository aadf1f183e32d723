//! The table that turns a failed check back into a place in the source.

use std::collections::BTreeMap;

use cuvet_ledger::event::{Operation, Site, SourceFrame};
use rustc_hash::FxHashMap;

use crate::ast::{Loc, Position};

const MAX_FRAMES: usize = 64;

pub struct Sites<'a> {
    module_files: &'a BTreeMap<u32, String>,
    file_indices: FxHashMap<u32, u32>,
    /// The latest `.loc` at each position, which says what that position was inlined into.
    locs: FxHashMap<Position, &'a Loc>,
    function: &'a str,
    current: Option<&'a Loc>,
    /// Accesses of one kind at one `.loc` share a site.
    here: Vec<u32>,
    /// The first site of each line, by its file and line and those that it is inlined into.
    lines: FxHashMap<Vec<(u32, u32)>, u32>,
    /// By callee, the function and the frames of its call. `None` if it has several, or no line.
    only_calls: FxHashMap<String, Option<(&'a str, Vec<SourceFrame>)>>,
    /// The function that each site is in.
    owners: Vec<&'a str>,
    pub sites: Vec<Site>,
    pub files: Vec<String>,
}

impl<'a> Sites<'a> {
    pub fn new(module_files: &'a BTreeMap<u32, String>) -> Self {
        Self {
            module_files,
            file_indices: FxHashMap::default(),
            locs: FxHashMap::default(),
            function: "",
            current: None,
            here: Vec::new(),
            lines: FxHashMap::default(),
            only_calls: FxHashMap::default(),
            owners: Vec::new(),
            sites: Vec::new(),
            files: Vec::new(),
        }
    }

    pub fn enter(&mut self, function: &'a str) {
        (self.function, self.current) = (function, None);
        self.locs.clear();
        self.here.clear();
    }

    pub fn advance(&mut self, loc: &'a Loc) {
        // Line 0 marks code that the compiler merged or moved; the line before it is the best guess.
        if loc.at.line != 0 {
            self.locs.insert(loc.at, loc);
            self.current = Some(loc);
            self.here.clear();
        }
    }

    pub fn add(&mut self, operation: Operation, subject: Option<&str>) -> u32 {
        let is_same =
            |site: &Site| site.operation == operation && site.subject.as_deref() == subject;
        if let Some(&known) =
            self.here.iter().rev().take(8).find(|&&index| is_same(&self.sites[index as usize]))
        {
            return known;
        }
        let frames = self.frames();
        self.owners.push(self.function);
        self.sites.push(Site { operation, frames, subject: subject.map(str::to_owned) });
        self.here.push(self.sites.len() as u32 - 1);
        self.sites.len() as u32 - 1
    }

    /// The current line, and those that it is inlined into.
    fn frames(&mut self) -> Vec<SourceFrame> {
        let mut frames = Vec::new();
        let mut next = self.current.map(|loc| (loc.at, Some(loc)));
        while let Some((at, loc)) = next.filter(|_| frames.len() < MAX_FRAMES) {
            let function =
                loc.and_then(|loc| loc.function.as_deref()).unwrap_or(self.function).to_owned();
            frames.push(SourceFrame {
                file: self.file(at.file),
                line: at.line,
                column: at.column,
                function,
            });
            next = loc
                .and_then(|loc| loc.inlined_at)
                .map(|caller| (caller, self.locs.get(&caller).copied().filter(|_| caller != at)));
        }
        if frames.is_empty() {
            frames.push(SourceFrame {
                file: 0,
                line: 0,
                column: 0,
                function: self.function.to_owned(),
            });
        }
        frames
    }

    /// Takes note that the current line may call `callee`.
    pub fn add_call(&mut self, callee: &str) {
        let call = self.current.map(|_| (self.function, self.frames()));
        let known = self.only_calls.entry(callee.to_owned()).or_insert_with(|| call.clone());
        if *known != call {
            *known = None;
        }
    }

    /// Gives the sites of each function that has only one call the frames of that call too.
    pub fn add_callers(&mut self) {
        for (site, &owner) in self.sites.iter_mut().zip(&self.owners) {
            let mut function = owner;
            while site.frames.len() < MAX_FRAMES
                && let Some(Some((caller, frames))) = self.only_calls.get(function)
            {
                site.frames.extend_from_slice(frames);
                function = caller;
            }
        }
    }

    /// A site that all copies of the current line share. With no lines, each instruction has its own.
    pub fn add_for_line(&mut self) -> u32 {
        self.here.clear();
        let site = self.add(Operation::Call, None);
        if self.current.is_none() {
            return site;
        }
        let frames = self.sites[site as usize].frames.iter();
        *self.lines.entry(frames.map(|it| (it.file, it.line)).collect()).or_insert(site)
    }

    fn file(&mut self, index: u32) -> u32 {
        *self.file_indices.entry(index).or_insert_with(|| {
            self.files.push(self.module_files.get(&index).cloned().unwrap_or_default());
            self.files.len() as u32 - 1
        })
    }
}
