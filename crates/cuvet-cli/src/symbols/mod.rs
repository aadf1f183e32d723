//! Everything that a report needs from the files of the machine on which the program ran.
//!
//! Each answer is kept, so that a trace can carry it to a machine that lacks those files.

mod frame;
mod libraries;
mod members;
mod module;
pub mod names;
mod ownership;

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use cuvet_ledger::CodeAddress;
use cuvet_ledger::event::SourceFrame;

pub use frame::Frame;
use libraries::Libraries;
pub use libraries::{Claim, OwnershipFlags};
pub use members::{Member, Word};
use module::Module;
pub use ownership::{Owner, is_cuda_library, is_cuda_runtime, is_runtime_call};

const LARGEST_SOURCE: u64 = 32 << 20;
const LONGEST_LINE: usize = 4096;

/// What was read from a file, as a trace carries it.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Frames {
        module: String,
        address: u64,
        frames: Vec<Frame>,
    },
    Line {
        file: String,
        line: u32,
        text: String,
    },
    BuildId {
        module: String,
        id: String,
    },
    /// A folder that holds a dependency.
    LibraryFolder {
        path: String,
    },
    /// What the function at this address calls a word of a kernel's parameters.
    Member {
        module: String,
        address: u64,
        word: Word,
        member: Member,
    },
}

#[derive(Default)]
pub struct Symbols {
    /// Whether to read this machine's files, or rely on answers that are given.
    live: bool,
    /// The program's working folder.
    folder: PathBuf,
    cache: PathBuf,
    modules: HashMap<String, Module>,
    frames: HashMap<(String, u64), Vec<Frame>>,
    lines: HashMap<(String, u32), String>,
    build_ids: HashMap<String, String>,
    members: HashMap<(String, u64, Word), Member>,
    libraries: Libraries,
    /// The folders that have been examined for a dependency.
    examined: HashSet<PathBuf>,
    fresh: Vec<Answer>,
}

impl Symbols {
    pub fn new(live: bool, folder: &str, cache: &str) -> Self {
        Self { live, folder: folder.into(), cache: cache.into(), ..Self::default() }
    }

    pub fn learn(&mut self, answer: Answer) {
        match answer {
            Answer::Frames { module, address, frames } => {
                self.frames.insert((module, address), frames);
            }
            Answer::Line { file, line, text } => _ = self.lines.insert((file, line), text),
            Answer::BuildId { module, id } => _ = self.build_ids.insert(module, id),
            Answer::Member { module, address, word, member } => {
                self.members.insert((module, address, word), member);
            }
            Answer::LibraryFolder { path } => self.libraries.folders.push(path.into()),
        }
    }

    /// What was read from files since the last call.
    pub fn take_fresh(&mut self) -> Vec<Answer> {
        std::mem::take(&mut self.fresh)
    }

    fn discover(&mut self, answer: Answer) {
        self.fresh.push(answer.clone());
        self.learn(answer);
    }

    fn module(&mut self, path: &str) -> &Module {
        let absolute = self.folder.join(path);
        self.modules.entry(path.to_owned()).or_insert_with(|| Module::open(&absolute))
    }

    /// Innermost first, through inlined calls.
    pub fn host_frames(&mut self, stack: &[CodeAddress]) -> Vec<Frame> {
        let mut all = Vec::new();
        for &CodeAddress { ref module, address, ref script } in stack {
            if let Some((file, function, line)) = script.as_deref() {
                // Code that comes from no file has a name such as `<string>`.
                let file = if file.starts_with('<') { file.clone() } else { self.absolute(file) };
                let (file, function) = (Some(file), Some(function.clone()));
                all.push(Frame { file, function, line: *line, ..Frame::default() });
                continue;
            }
            let module = module.as_deref().map(str::to_owned);
            let key = (module.clone().unwrap_or_default(), address);
            if self.live && module.is_some() && !self.frames.contains_key(&key) {
                let frames = self.module(&key.0).frames(address);
                self.discover(Answer::Frames { module: key.0.clone(), address, frames });
            }
            let unknown = [Frame::default()];
            let frames = self.frames.get(&key).map_or(&unknown[..], Vec::as_slice);
            all.extend(frames.iter().map(|frame| Frame {
                module: module.clone(),
                address: Some(address),
                file: frame.file.as_deref().map(|file| self.absolute(file)),
                ..frame.clone()
            }));
        }
        self.find_libraries(&all);
        all
    }

    /// What the functions in a launch's stack call a word of its parameters.
    pub fn member(&mut self, stack: &[CodeAddress], word: Word) -> Member {
        for &CodeAddress { ref module, address, .. } in stack {
            let Some(module) = module.as_deref() else { continue };
            let key = (module.to_owned(), address, word);
            if self.live
                && !self.members.contains_key(&key)
                && let Some(member) = self.module(module).member(address, word)
            {
                self.discover(Answer::Member { module: module.to_owned(), address, word, member });
            }
            if let Some(member) = self.members.get(&key) {
                return member.clone();
            }
        }
        Member::Unnamed
    }

    /// Examines the folders of these frames' sources, apart from those that the program runs in.
    fn find_libraries(&mut self, frames: &[Frame]) {
        if !self.live {
            return;
        }
        for (file, _) in frames.iter().filter_map(Frame::source) {
            for folder in Path::new(file).ancestors().skip(1) {
                if self.folder.starts_with(folder) || !self.examined.insert(folder.to_owned()) {
                    break;
                }
                if libraries::is_library_folder(folder) {
                    self.discover(Answer::LibraryFolder { path: folder.to_string_lossy().into() });
                }
            }
        }
    }

    /// A relative path is taken from the program's working folder.
    pub fn claim(&mut self, mut claim: Claim) {
        if !claim.path.starts_with('*') {
            claim.path = self.absolute(&claim.path);
        }
        self.libraries.claims.push(claim);
    }

    pub fn device_frames(
        &mut self,
        frames: &[SourceFrame],
        files: &[String],
        module: Option<&str>,
    ) -> Vec<Frame> {
        let convert = |frame: &SourceFrame| Frame {
            module: module.map(str::to_owned),
            address: None,
            function: Some(frame.function.clone()).filter(|name| !name.is_empty()),
            file: (files.get(frame.file as usize).filter(|_| frame.line != 0))
                .map(|file| self.absolute(file)),
            line: frame.line,
            column: frame.column,
        };
        let frames: Vec<_> = frames.iter().map(convert).collect();
        self.find_libraries(&frames);
        frames
    }

    pub fn source_line(&mut self, file: &str, line: u32) -> Option<String> {
        let key = (file.to_owned(), line);
        if self.live && !self.lines.contains_key(&key) {
            let text = read_line(Path::new(file), line)?;
            self.discover(Answer::Line { file: file.to_owned(), line, text });
        }
        self.lines.get(&key).cloned()
    }

    /// A line that [`Self::source_line`] has given already.
    pub fn known_line(&self, file: &str, line: u32) -> Option<&str> {
        self.lines.get(&(file.to_owned(), line)).map(String::as_str)
    }

    pub fn build_id(&mut self, module: &str) -> Option<String> {
        if self.live && !self.build_ids.contains_key(module) {
            let id = self.module(module).build_id()?;
            self.discover(Answer::BuildId { module: module.to_owned(), id });
        }
        self.build_ids.get(module).cloned()
    }

    pub fn owner(&self, frame: &Frame) -> Owner {
        let function = frame.function.as_deref().map(names::full).unwrap_or_default();
        match (ownership::owner(frame, &function, &self.cache), self.libraries.claimed(frame)) {
            (_, Some(false))
                if frame.source().is_some() && !function.contains("__device_stub_") =>
            {
                Owner::User
            }
            (Owner::User, Some(true)) => Owner::Dependency,
            (Owner::User, None) if self.libraries.hold(frame, &function, &self.folder) => {
                Owner::Dependency
            }
            (owner, _) => owner,
        }
    }

    /// The innermost of the user's frames that has a line, or failing that a name. Frames with
    /// neither may as well be a statically linked runtime's, so a dependency's line is better.
    pub fn user_frame<'f>(&self, frames: &'f [Frame]) -> Option<&'f Frame> {
        let owned_by = |owner| frames.iter().filter(move |frame| self.owner(frame) == owner);
        (owned_by(Owner::User).find(|frame| frame.source().is_some()))
            .or_else(|| owned_by(Owner::User).find(|frame| frame.function.is_some()))
            .or_else(|| owned_by(Owner::Dependency).find(|frame| frame.source().is_some()))
            .or_else(|| owned_by(Owner::User).next())
            .or(frames.first())
    }

    /// The innermost line of a dependency that the user's frame called.
    pub fn library_frame<'f>(&self, frames: &'f [Frame]) -> Option<&'f Frame> {
        let user = self.user_frame(frames)?;
        let mut inner = frames.iter().take_while(|&frame| frame != user);
        inner.find(|frame| frame.source().is_some() && self.owner(frame) == Owner::Dependency)
    }

    /// Whether cuvet made this file.
    pub fn is_cached(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.cache)
            || Path::new(path).starts_with(crate::cache::PUBLIC_ROOT)
    }

    /// A path as the user would type it.
    pub fn shorten<'a>(&self, path: &'a str) -> &'a str {
        let inside = Path::new(path).strip_prefix(&self.folder).ok();
        inside.filter(|_| self.folder.parent().is_some()).and_then(Path::to_str).unwrap_or(path)
    }

    /// Host and device code spell one file in different ways.
    pub fn absolute(&self, file: &str) -> String {
        let mut path = PathBuf::new();
        for component in self.folder.join(file).components() {
            match component {
                Component::ParentDir => _ = path.pop(),
                other => path.push(other),
            }
        }
        path.to_string_lossy().into_owned()
    }
}

fn read_line(file: &Path, line: u32) -> Option<String> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_SOURCE)?;
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let mut lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    Some(lines.nth(line.checked_sub(1)? as usize)?.chars().take(LONGEST_LINE).collect())
}
