//! One frame of a stack, on the host or on the device.

/// A place in the program's code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub module: Option<String>,
    /// In the module, for host code.
    pub address: Option<u64>,
    /// Mangled.
    pub function: Option<String>,
    pub file: Option<String>,
    /// From 1, or 0 where unknown; as is `column`.
    pub line: u32,
    pub column: u32,
}

impl Frame {
    pub fn source(&self) -> Option<(&str, u32)> {
        Some((self.file.as_deref()?, self.line)).filter(|_| self.line != 0)
    }

    /// Only the file and the line, where those are known.
    pub fn line_alone(&self) -> Self {
        match self.source() {
            Some((file, line)) => Self { file: Some(file.to_owned()), line, ..Self::default() },
            None => self.clone(),
        }
    }
}
