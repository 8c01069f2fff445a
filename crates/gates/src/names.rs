//! NCCL's vocabulary, spelt as NCCL spells it.

use std::fmt;
use std::str::FromStr;

use ringgauge_findings::did_you_mean;
use serde::{Serialize, Serializer};

use crate::Error;

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident, $what:literal:
     $($variant:ident = $name:literal $(| $alias:literal)*),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[non_exhaustive]
        pub enum $kind {
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $variant),+
        }

        impl $kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that it displays and parses as.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        /// Ignores letter case, `_` and `-`.
        impl FromStr for $kind {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let plain = text.trim().replace(['_', '-'], "");
                $(if [$name $(, $alias)*].iter().any(|name| name.eq_ignore_ascii_case(&plain)) {
                    return Ok(Self::$variant);
                })+
                let names: Vec<_> = Self::ALL.iter().map(|known| known.name()).collect();
                Err(unknown_name(text, $what, &names))
            }
        }
    };
}

pub(crate) fn unknown_name(text: &str, what: &str, names: &[&str]) -> Error {
    let hint = did_you_mean(text, names);
    Error::new(format!("`{text}` is not {what}{hint}; use one of {}", names.join(", ")))
}

named! {
    /// An algorithm, in the order of NCCL's ids.
    Algorithm, "an algorithm":
    Tree = "Tree", Ring = "Ring", CollNetDirect = "CollNetDirect", CollNetChain = "CollNetChain",
    Nvls = "NVLS", NvlsTree = "NVLSTree", Pat = "PAT"
}

named! {
    /// A protocol, in the order of NCCL's ids.
    Protocol, "a protocol": Ll = "LL", Ll128 = "LL128", Simple = "Simple"
}

named! {
    /// A collective that has a row in NCCL's tuning table.
    Collective, "a collective":
    AllReduce = "AllReduce", AllGather = "AllGather", ReduceScatter = "ReduceScatter",
    Broadcast = "Broadcast", Reduce = "Reduce"
}

named! {
    /// A reduction operator.
    Operator, "a reduction operator":
    Sum = "sum", Prod = "prod" | "product", Min = "min", Max = "max", Avg = "avg" | "average",
    PreMulSum = "premulsum" | "mulsum"
}

named! {
    /// An element type.
    DataType, "a data type":
    Int8 = "int8", Uint8 = "uint8", Int32 = "int32" | "int", Uint32 = "uint32", Int64 = "int64",
    Uint64 = "uint64", Float16 = "float16" | "half" | "fp16", Bfloat16 = "bfloat16" | "bf16",
    Float32 = "float32" | "float" | "fp32", Float64 = "float64" | "double" | "fp64",
    Float8 = "float8" | "fp8" | "f8e4m3" | "f8e5m2"
}

named! {
    /// How far apart two devices are, from nearest to farthest.
    PathType, "a path type":
    Loc = "LOC", Nvl = "NVL", Nvb = "NVB", C2c = "C2C", Pix = "PIX", Pxb = "PXB", P2c = "P2C",
    Pxn = "PXN", Phb = "PHB", Sys = "SYS"
}

named! {
    /// A kind of plugin.
    PluginKind, "a kind of plugin":
    Net = "net", CollNet = "collnet", Tuner = "tuner", Profiler = "profiler", Env = "env",
    Gin = "gin", Rma = "rma"
}

impl Collective {
    pub(crate) fn reduces(self) -> bool {
        matches!(self, Self::AllReduce | Self::ReduceScatter | Self::Reduce)
    }

    pub(crate) fn is_half_of_all_reduce(self) -> bool {
        matches!(self, Self::AllGather | Self::ReduceScatter)
    }
}

impl PluginKind {
    /// The exported symbol, up to its version number.
    pub(crate) fn symbol_stem(self) -> &'static str {
        match self {
            Self::Net => "ncclNetPlugin_v",
            Self::CollNet => "ncclCollNetPlugin_v",
            Self::Tuner => "ncclTunerPlugin_v",
            Self::Profiler => "ncclProfiler_v",
            Self::Env => "ncclEnvPlugin_v",
            Self::Gin => "ncclGinPlugin_v",
            Self::Rma => "ncclRmaPlugin_v",
        }
    }

    pub(crate) fn abi_of(self, symbol: &str) -> Option<u32> {
        let digits = symbol.strip_prefix(self.symbol_stem())?;
        digits.parse().ok().filter(|_| !digits.starts_with(['0', '+']))
    }

    pub(crate) fn variable(self) -> String {
        format!("NCCL_{}_PLUGIN", self.name().to_ascii_uppercase())
    }
}

/// A cell of NCCL's tuning table, written `Ring/LL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Pair {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Protocol,
}

impl fmt::Display for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.algorithm, self.protocol)
    }
}

impl Serialize for Pair {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(crate) fn joined(items: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}
