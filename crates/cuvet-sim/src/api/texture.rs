//! Texture and surface objects.

use cuvet_driver::*;

use super::copy::End;
use crate::abi::{In, Out};
use crate::call::Call;
use crate::exec::{Addressing, Channel, Texture};
use crate::failure::{Failure, Outcome, valid};
use crate::machine::new_handle;
use crate::texture::{TextureObject, element};

/// A resource of any type as rows of elements, and the number of its layers.
fn layout(
    call: &Call,
    context: CUcontext,
    resource: &CUDA_RESOURCE_DESC,
) -> Outcome<(Pitch2DResource, u64)> {
    let rows = match resource.resType {
        CU_RESOURCE_TYPE_ARRAY => {
            let array = call.array(CUarray(resource.res[0] as usize))?;
            let [pitch, height, depth] = array.extent_in_bytes();
            let rows = Pitch2DResource {
                devPtr: array.address,
                format: array.descriptor.Format,
                numChannels: array.descriptor.NumChannels,
                width: array.descriptor.Width,
                height: height as usize,
                pitchInBytes: pitch as usize,
            };
            return Ok((rows, depth));
        }
        CU_RESOURCE_TYPE_LINEAR => {
            let LinearResource { devPtr, format, numChannels, sizeInBytes } = member(&resource.res);
            let width = sizeInBytes / element(format, numChannels)?.1 as usize;
            valid(
                width
                    <= call.profile.limit(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)
                        as usize,
            )?;
            Pitch2DResource { devPtr, format, numChannels, width, height: 1, pitchInBytes: 0 }
        }
        CU_RESOURCE_TYPE_PITCH2D => member(&resource.res),
        CU_RESOURCE_TYPE_MIPMAPPED_ARRAY => return Err(Failure::lacks("mipmapped arrays")),
        _ => return Err(Failure::invalid("the resource's type is unknown")),
    };
    let is_aligned =
        |value: u64, attribute| value.is_multiple_of(call.profile.limit(attribute).into());
    let row_pitch = rows.pitchInBytes as u64;
    if !is_aligned(rows.devPtr, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)
        || !is_aligned(row_pitch, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)
    {
        return Err(Failure::invalid("the texture's address or pitch is not aligned"));
    }
    let width = element(rows.format, rows.numChannels)?.1.saturating_mul(rows.width as u64);
    valid(width > 0 && (rows.height == 1 || (rows.height > 1 && width <= row_pitch)))?;
    let end = End { row_pitch, ..End::device(rows.devPtr) };
    end.resolve(call, context, [width, rows.height as u64, 1], false)?;
    Ok((rows, 1))
}

pub fn create(
    call: &mut Call,
    handle: Out<CUtexObject>,
    resource: In<CUDA_RESOURCE_DESC>,
    sampling: In<CUDA_TEXTURE_DESC>,
    view: usize,
) -> Outcome {
    let (context, resource, sampling) = (call.current()?, resource.get()?, sampling.get()?);
    if view != 0 || sampling.flags & CU_TRSF_SRGB != 0 {
        return Err(Failure::lacks("resource views and sRGB textures"));
    }
    add(call, context, handle, resource, sampling)
}

/// A surface is kept as a texture, of which kernels use only the layout.
pub fn create_surface(
    call: &mut Call,
    handle: Out<CUsurfObject>,
    resource: In<CUDA_RESOURCE_DESC>,
) -> Outcome {
    let (context, resource) = (call.current()?, resource.get()?);
    valid(resource.resType == CU_RESOURCE_TYPE_ARRAY)?;
    call.array(CUarray(resource.res[0] as usize))?;
    add(call, context, handle, resource, CUDA_TEXTURE_DESC::default())
}

fn add(
    call: &mut Call,
    context: CUcontext,
    handle: Out<CUtexObject>,
    resource: CUDA_RESOURCE_DESC,
    sampling: CUDA_TEXTURE_DESC,
) -> Outcome {
    let (rows, depth) = layout(call, context, &resource)?;
    let (channel, _) = element(rows.format, rows.numChannels)?;
    let is_linear = resource.resType == CU_RESOURCE_TYPE_LINEAR;
    let is_normalized = sampling.flags & CU_TRSF_NORMALIZED_COORDINATES != 0 && !is_linear;
    let is_integer = matches!(channel, Channel::Signed(_) | Channel::Unsigned(_));
    let gives_integers =
        is_integer && (sampling.flags & CU_TRSF_READ_AS_INTEGER != 0 || channel.size() == 4);
    let interpolates = sampling.filterMode == CU_TR_FILTER_MODE_LINEAR && !is_linear;
    valid(!(interpolates && gives_integers))?;
    let addressing = sampling.addressMode.map(|mode| match mode {
        _ if is_linear => Addressing::Border,
        CU_TR_ADDRESS_MODE_BORDER => Addressing::Border,
        CU_TR_ADDRESS_MODE_WRAP if is_normalized => Addressing::Wrap,
        CU_TR_ADDRESS_MODE_MIRROR if is_normalized => Addressing::Mirror,
        _ => Addressing::Clamp,
    });
    let texture = Texture {
        address: rows.devPtr,
        extent: [rows.width as u64, rows.height as u64, depth],
        row_pitch: rows.pitchInBytes as u64,
        channel,
        channels: rows.numChannels as usize,
        gives_integers,
        is_normalized,
        interpolates,
        addressing,
        border: if is_linear { [0; 4] } else { sampling.borderColor.map(f32::to_bits) },
    };
    let new = new_handle() as CUtexObject;
    handle.set(new)?;
    call.textures.insert(new, TextureObject { context, resource, sampling, texture });
    Ok(())
}

/// Queued kernels may still read it, so they run first.
pub fn destroy(call: &mut Call, handle: CUtexObject) -> Outcome {
    call.current()?;
    if handle != 0 {
        let context = find(call, handle)?.context;
        call.finish_context(context);
        call.textures.remove(&handle);
    }
    Ok(())
}

fn find(call: &Call, handle: CUtexObject) -> Outcome<&TextureObject> {
    Ok(call.textures.get(&handle).ok_or(CUDA_ERROR_INVALID_VALUE)?)
}

pub fn resource(
    call: &mut Call,
    resource: Out<CUDA_RESOURCE_DESC>,
    handle: CUtexObject,
) -> Outcome {
    resource.set(find(call, handle)?.resource)
}

pub fn sampling(call: &mut Call, sampling: Out<CUDA_TEXTURE_DESC>, handle: CUtexObject) -> Outcome {
    sampling.set(find(call, handle)?.sampling)
}
