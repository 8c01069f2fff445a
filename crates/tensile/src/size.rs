use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::error::{Error, Result, bail};

/// The size of a GEMM. As text it is `M,N,batch,K`, the order of Tensile's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Size {
    m: u32,
    n: u32,
    batch: u32,
    k: u32,
}

impl Size {
    /// The arguments come in Tensile's order.
    pub fn new(m: u32, n: u32, batch: u32, k: u32) -> Self {
        Self { m, n, batch, k }
    }

    /// Rows of the result.
    pub fn m(&self) -> u32 {
        self.m
    }

    /// Columns of the result.
    pub fn n(&self) -> u32 {
        self.n
    }

    /// How many products.
    pub fn batch(&self) -> u32 {
        self.batch
    }

    /// The summed dimension.
    pub fn k(&self) -> u32 {
        self.k
    }

    pub(crate) fn numbers(self) -> [i64; 4] {
        [self.m, self.n, self.batch, self.k].map(i64::from)
    }

    /// Whether a `Range` row holds this size. Bounds are inclusive, and -1 is none.
    pub(crate) fn is_within(self, row: &[i64]) -> bool {
        let holds = |(number, bounds): (i64, &[i64])| {
            bounds[0] <= number && (number <= bounds[1] || bounds[1] == -1)
        };
        row.len() == 8 && self.numbers().into_iter().zip(row.chunks(2)).all(holds)
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let fields = typed.trim().trim_matches(['[', ']']).split([',', 'x']);
        match fields.map(|field| field.trim().parse()).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[m, n, batch, k]) => Ok(Self { m, n, batch, k }),
            _ => bail!("`{typed}` is not a size; write four whole numbers, M,N,batch,K"),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{},{},{}", self.m, self.n, self.batch, self.k)
    }
}
