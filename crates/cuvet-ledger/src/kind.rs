//! The stable names of findings.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

macro_rules! kinds {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $($variant),*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Kind::$variant => $name),*
                }
            }
        }
    };
}

kinds! {
    OutOfBounds "out-of-bounds"
    NullPointer "null-pointer"
    UseAfterFree "use-after-free"
    DoubleFree "double-free"
    InvalidFree "invalid-free"
    MisalignedAccess "misaligned-access"
    HostPointer "host-pointer"
    WrongDevice "wrong-device"
    HostAccess "host-access"
    StackOverflow "stack-overflow"
    LaunchFailure "launch-failure"
    StaleError "stale-error"
    ApiError "api-error"
    UninitializedRead "uninitialized-read"
    StreamRace "stream-race"
    DataRace "data-race"
    BarrierMisuse "barrier-misuse"
    Leak "leak"
    Crash "crash"
    DeviceAssert "device-assert"
    StaleCopy "stale-copy"
    DeviceFault "device-fault"
}
