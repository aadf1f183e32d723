//! What memory the program has, as kernels' checks need to know it.

mod blocks;
mod buffer;
mod buffers;
mod captures;
mod carving;
mod changes;
mod labels;
mod news;
mod padding;
mod pieces;
mod quarantine;
mod ranges;
mod recent;
mod roots;
mod stale;
mod state;
mod tensor_maps;
mod textures;
mod tracker;

pub use buffer::{Buffer, IN_GRAPH};
pub use buffers::Buffers;
pub use pieces::{Piece, is_hole, overlay};
pub use quarantine::Quarantine;
pub use state::{Observer, State};
pub use tensor_maps::MappedTensor;
pub use textures::LinearTexture;
pub use tracker::Tracker;
