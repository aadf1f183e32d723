//! What one library's plans and descriptors hold, where it has no getter that says so.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::layout::Layout;
use crate::operand::Access;

#[derive(Default)]
pub struct Descriptors {
    pub(crate) fft_plans: FxHashMap<i64, FftPlan>,
    pub(crate) backend: FxHashMap<u64, Backend>,
}

#[derive(Default)]
pub struct FftPlan {
    /// Of the input and of the output.
    pub layouts: Option<(Layout, Layout)>,
    pub work_area: u64,
    /// A callback loads or stores in the plan's place, wherever it likes.
    pub has_callback: bool,
}

/// A descriptor of cuDNN's backend API, of any type.
#[derive(Default)]
pub struct Backend {
    /// Its own attributes, if it is a tensor.
    pub tensor: Option<TensorAttributes>,
    /// The tensors under it: an operation's, and so on up to an execution plan.
    pub tensors: Arc<Vec<Tensor>>,
    pub pack: VariantPack,
}

#[derive(Default)]
pub struct TensorAttributes {
    pub id: i64,
    pub data_type: i64,
    pub dimensions: Vec<i64>,
    pub strides: Vec<i64>,
    pub is_by_value: bool,
    /// It is vectorised, reordered or ragged.
    pub is_irregular: bool,
}

#[derive(Clone)]
pub struct Tensor {
    pub id: i64,
    pub is_by_value: bool,
    pub layout: Option<Layout>,
    pub access: Access,
    /// It has lengths, so that the other tensors are used only in part.
    pub shortens: bool,
}

#[derive(Default)]
pub struct VariantPack {
    pub ids: Vec<i64>,
    pub pointers: Vec<i64>,
    pub workspace: u64,
    /// It gives other shapes than the plan was made for.
    pub has_overrides: bool,
}
