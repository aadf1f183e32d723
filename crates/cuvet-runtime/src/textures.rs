//! Texture and surface objects.

use std::ffi::c_void;
use std::ptr::null;

use cuvet_driver::*;

use crate::boundary::Out;
use crate::c::*;
use crate::channels::Channels;
use crate::errors::{Error, Result};

/// A `cudaResourceDesc`, as its members for linear memory have it. The others are only a handle.
#[repr(C)]
struct Resource {
    kind: u32,
    address: u64,
    channels: Channels,
    /// A size in bytes; or a width, a height and a pitch.
    sizes: [usize; 3],
}

/// A `cudaTextureDesc`.
#[repr(C)]
struct Sampling {
    address_modes: [u32; 3],
    filter: u32,
    reads_normalized: u32,
    is_srgb: u32,
    border: [f32; 4],
    has_normalized_coordinates: u32,
    anisotropy: u32,
    mipmap_filter: u32,
    mipmap_levels: [f32; 3],
}

type ResourceView = c_void;

impl Resource {
    fn for_driver(&self) -> Result<CUDA_RESOURCE_DESC> {
        let (devPtr, [width, height, pitchInBytes]) = (self.address, self.sizes);
        let res = match self.kind {
            CU_RESOURCE_TYPE_LINEAR => {
                let (format, numChannels) = self.channels.for_driver()?;
                union_of(LinearResource { devPtr, format, numChannels, sizeInBytes: width })
            }
            CU_RESOURCE_TYPE_PITCH2D => {
                let (format, numChannels) = self.channels.for_driver()?;
                union_of(Pitch2DResource {
                    devPtr,
                    format,
                    numChannels,
                    width,
                    height,
                    pitchInBytes,
                })
            }
            _ => union_of(self.address),
        };
        Ok(CUDA_RESOURCE_DESC { resType: self.kind, res, flags: 0 })
    }
}

impl Sampling {
    fn for_driver(&self) -> CUDA_TEXTURE_DESC {
        let flag = |is_set: bool, flag| if is_set { flag } else { 0 };
        CUDA_TEXTURE_DESC {
            addressMode: self.address_modes,
            filterMode: self.filter,
            flags: flag(self.reads_normalized == 0, CU_TRSF_READ_AS_INTEGER)
                | flag(self.has_normalized_coordinates != 0, CU_TRSF_NORMALIZED_COORDINATES)
                | flag(self.is_srgb != 0, CU_TRSF_SRGB),
            maxAnisotropy: self.anisotropy,
            mipmapFilterMode: self.mipmap_filter,
            mipmapLevels: self.mipmap_levels,
            borderColor: self.border,
            ..Default::default()
        }
    }
}

entry_points! {
    fn cudaCreateTextureObject(
        out: Out<cudaTextureObject_t>, resource: Option<&Resource>, sampling: Option<&Sampling>,
        view: *const ResourceView,
    ) {
        if !view.is_null() {
            return Err(Error::NOT_SUPPORTED);
        }
        let resource = resource.ok_or(Error::INVALID_VALUE)?.for_driver()?;
        let sampling = sampling.ok_or(Error::INVALID_VALUE)?.for_driver();
        in_context!(cuTexObjectCreate(out.pointer()?, &resource, (&raw const sampling).cast(), null()))
    }

    fn cudaDestroyTextureObject(texture: cudaTextureObject_t) {
        in_context!(cuTexObjectDestroy(texture))
    }

    fn cudaCreateSurfaceObject(out: Out<cudaSurfaceObject_t>, resource: Option<&Resource>) {
        let resource = resource.ok_or(Error::INVALID_VALUE)?.for_driver()?;
        in_context!(cuSurfObjectCreate(out.pointer()?, &resource))
    }

    fn cudaDestroySurfaceObject(surface: cudaSurfaceObject_t) {
        in_context!(cuSurfObjectDestroy(surface))
    }
}
