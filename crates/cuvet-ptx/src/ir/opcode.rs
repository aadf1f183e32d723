//! The opcodes that a pass or the simulated device tells apart.

macro_rules! opcodes {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode {
            $($variant,)*
            /// Any other, whether or not PTX has it.
            Other,
        }

        impl Opcode {
            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

opcodes! {
    Add "add", Sub "sub", Mul "mul", Mad "mad", Fma "fma", Div "div", Rem "rem", Rcp "rcp",
    Sqrt "sqrt", Rsqrt "rsqrt", Sin "sin", Cos "cos", Lg2 "lg2", Ex2 "ex2", Tanh "tanh", Min "min",
    Max "max", Abs "abs", Neg "neg", Copysign "copysign", Testp "testp", Addc "addc", Subc "subc",
    Madc "madc", Mul24 "mul24", Mad24 "mad24", Sad "sad", Dp4a "dp4a", Dp2a "dp2a",
    And "and", Or "or", Xor "xor", Not "not", Cnot "cnot", Lop3 "lop3", Shl "shl", Shr "shr",
    Shf "shf", Popc "popc", Clz "clz", Brev "brev", Bfind "bfind", Fns "fns", Bfe "bfe", Bfi "bfi",
    Bmsk "bmsk", Szext "szext", Prmt "prmt",
    Setp "setp", Set "set", Selp "selp", Slct "slct", Cvt "cvt", Mov "mov", Cvta "cvta",
    Isspacep "isspacep", Mapa "mapa", Getctarank "getctarank", Alloca "alloca",
    Stacksave "stacksave", Stackrestore "stackrestore",
    Ld "ld", Ldu "ldu", St "st", Atom "atom", Red "red", Cp "cp", Tex "tex", Tld4 "tld4",
    Suld "suld", Sust "sust", Sured "sured", Discard "discard", Tensormap "tensormap",
    Prefetch "prefetch", Prefetchu "prefetchu", Applypriority "applypriority",
    Createpolicy "createpolicy",
    Ldmatrix "ldmatrix", Stmatrix "stmatrix", Wmma "wmma", Wgmma "wgmma", Tcgen05 "tcgen05",
    Setmaxnreg "setmaxnreg",
    Membar "membar", Fence "fence", Bar "bar", Barrier "barrier", Mbarrier "mbarrier",
    Nanosleep "nanosleep", Griddepcontrol "griddepcontrol", Pmevent "pmevent", Shfl "shfl",
    Vote "vote", Match "match", Redux "redux", Elect "elect", Activemask "activemask",
    Bra "bra", Brx "brx", Call "call", Ret "ret", Exit "exit", Trap "trap", Brkpt "brkpt",
}
