// The element types of textures, and the functions that read them.
#pragma once

// A texture's element is `count` channels of one type. Any other type has no channels.
template <class _Element> struct __cuvet_texel {
  using _Channel = int;
  static constexpr int __count = 0;
};
#define __CUVET_TEXEL(element, channel, count) \
  template <> struct __cuvet_texel<element> { using _Channel = channel; static constexpr int __count = count; };
#define __CUVET_TEXELS(name, channel)                                   \
  __CUVET_TEXEL(channel, channel, 1) __CUVET_TEXEL(name##1, channel, 1) \
  __CUVET_TEXEL(name##2, channel, 2) __CUVET_TEXEL(name##4, channel, 4)
__CUVET_TEXEL(char, char, 1) __CUVET_TEXELS(char, signed char) __CUVET_TEXELS(uchar, unsigned char)
__CUVET_TEXELS(short, short) __CUVET_TEXELS(ushort, unsigned short)
__CUVET_TEXELS(int, int) __CUVET_TEXELS(uint, unsigned) __CUVET_TEXELS(float, float)

template <class _Channel> __CUVET_BOTH constexpr cudaChannelFormatKind __cuvet_channel_kind() {
  return _Channel(1) / 2 > 0 ? cudaChannelFormatKindFloat
         : _Channel(-1) < 0  ? cudaChannelFormatKindSigned
                             : cudaChannelFormatKindUnsigned;
}

template <class _Element> __CUVET_BOTH cudaChannelFormatDesc cudaCreateChannelDesc() {
  using _Channel = typename __cuvet_texel<_Element>::_Channel;
  const int __count = __cuvet_texel<_Element>::__count, __bits = 8 * sizeof(_Channel);
  return {__bits * (__count > 0), __bits * (__count > 1), __bits * (__count > 2), __bits * (__count > 3),
          __count ? __cuvet_channel_kind<_Channel>() : cudaChannelFormatKindNone};
}
__CUVET_BOTH cudaChannelFormatDesc cudaCreateChannelDescHalf() { return {16, 0, 0, 0, cudaChannelFormatKindFloat}; }

#ifdef __CUDA__
#define __CUVET_TEX(instruction, coordinates, word, letter, ...)                                     \
  {                                                                                                  \
    word __words[4];                                                                                 \
    asm volatile(instruction " {%0, %1, %2, %3}, [%4, {" coordinates "}];"                           \
                 : "=" letter(__words[0]), "=" letter(__words[1]), "=" letter(__words[2]), "=" letter(__words[3]) \
                 : "l"(__texture), __VA_ARGS__);                                                     \
    _Pragma("unroll") for (int __i = 0; __i < 4; __i++) __channels[__i] = __words[__i];              \
  }

#define __CUVET_UNWRAP(...) __VA_ARGS__
#define __CUVET_TEXTURE(name, shape, type, coordinates, parameters, arguments, ...)                     \
  template <class _Element> __CUVET_DEVICE _Element name(cudaTextureObject_t __texture, __CUVET_UNWRAP parameters) { \
    static_assert(__cuvet_texel<_Element>::__count > 0, "a texture cannot hold this type");             \
    using _Channel = typename __cuvet_texel<_Element>::_Channel;                                        \
    _Channel __channels[4];                                                                             \
    if (__cuvet_channel_kind<_Channel>() == cudaChannelFormatKindFloat)                                 \
      __CUVET_TEX("tex." shape ".v4.f32." type, coordinates, float, "f", __VA_ARGS__)                   \
    else if (__cuvet_channel_kind<_Channel>() == cudaChannelFormatKindSigned)                           \
      __CUVET_TEX("tex." shape ".v4.s32." type, coordinates, int, "r", __VA_ARGS__)                     \
    else                                                                                                \
      __CUVET_TEX("tex." shape ".v4.u32." type, coordinates, unsigned, "r", __VA_ARGS__)                \
    _Element __element;                                                                                 \
    __builtin_memcpy(&__element, __channels, sizeof __element);                                         \
    return __element;                                                                                   \
  }                                                                                                     \
  template <class _Element>                                                                             \
  __CUVET_DEVICE void name(_Element* __out, cudaTextureObject_t __texture, __CUVET_UNWRAP parameters) { \
    *__out = name<_Element>(__texture, __CUVET_UNWRAP arguments);                                       \
  }

__CUVET_TEXTURE(tex1Dfetch, "1d", "s32", "%5", (int x), (x), "r"(x))
__CUVET_TEXTURE(tex1D, "1d", "f32", "%5", (float x), (x), "f"(x))
__CUVET_TEXTURE(tex2D, "2d", "f32", "%5, %6", (float x, float y), (x, y), "f"(x), "f"(y))
__CUVET_TEXTURE(tex3D, "3d", "f32", "%5, %6, %7, %7", (float x, float y, float z), (x, y, z), "f"(x), "f"(y), "f"(z))
__CUVET_TEXTURE(tex1DLayered, "a1d", "f32", "%5, %6", (float x, int __layer), (x, __layer), "r"(__layer), "f"(x))
__CUVET_TEXTURE(tex2DLayered, "a2d", "f32", "%5, %6, %7, %7", (float x, float y, int __layer), (x, y, __layer),
                "r"(__layer), "f"(x), "f"(y))
__CUVET_TEXTURE(texCubemap, "cube", "f32", "%5, %6, %7, %7", (float x, float y, float z), (x, y, z), "f"(x), "f"(y), "f"(z))
__CUVET_TEXTURE(texCubemapLayered, "acube", "f32", "%5, %6, %7, %8", (float x, float y, float z, int __layer),
                (x, y, z, __layer), "r"(__layer), "f"(x), "f"(y), "f"(z))
#endif
