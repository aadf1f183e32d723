// The functions that read and write surfaces. The first coordinate counts bytes.
#pragma once
#include "textures.h"

// In the instructions, %0 to %3 are an element's words and %4 is a smaller element. %5 is the surface, and %6 to %8 are
// the coordinates, of which the last may be a layer.
#define __CUVET_SURFACE_BITS(mark) \
  mark "r"(__words[0]), mark "r"(__words[1]), mark "r"(__words[2]), mark "r"(__words[3]), mark "h"(__narrow)
#define __CUVET_SURFACE_PLACE "l"(__surface), "r"(__place[0]), "r"(__place[1]), "r"(__place[2])
#define __CUVET_SULD(form, element, coordinates) \
  asm volatile("suld.b." form " {" element "}, [%5, {" coordinates "}];" : __CUVET_SURFACE_BITS("=") : __CUVET_SURFACE_PLACE)
#define __CUVET_SUST(form, element, coordinates) \
  asm volatile("sust.b." form " [%5, {" coordinates "}], {" element "};" ::__CUVET_SURFACE_BITS(""), __CUVET_SURFACE_PLACE)

#define __CUVET_SURFACE_SIZES(access, shape, mode, coordinates)                          \
  switch (sizeof(_Element)) {                                                            \
    case 1: access(shape ".b8." mode, "%4", coordinates); break;                         \
    case 2: access(shape ".b16." mode, "%4", coordinates); break;                        \
    case 4: access(shape ".b32." mode, "%0", coordinates); break;                        \
    case 8: access(shape ".v2.b32." mode, "%0, %1", coordinates); break;                 \
    default: access(shape ".v4.b32." mode, "%0, %1, %2, %3", coordinates);               \
  }
#define __CUVET_SURFACE_MODES(access, shape, coordinates)                                                           \
  static_assert(sizeof(_Element) <= 16 && !(sizeof(_Element) & (sizeof(_Element) - 1)), "a surface cannot hold this type"); \
  if (__mode == cudaBoundaryModeZero) __CUVET_SURFACE_SIZES(access, shape, "zero", coordinates)                     \
  else if (__mode == cudaBoundaryModeClamp) __CUVET_SURFACE_SIZES(access, shape, "clamp", coordinates)              \
  else __CUVET_SURFACE_SIZES(access, shape, "trap", coordinates)

#define __CUVET_SURFACE_PARAMETERS(parameters) \
  cudaSurfaceObject_t __surface, __CUVET_UNWRAP parameters, cudaSurfaceBoundaryMode __mode = cudaBoundaryModeTrap
#define __CUVET_SURFACE(name, shape, coordinates, parameters, arguments, ...)                                      \
  template <class _Element> __CUVET_DEVICE _Element name##read(__CUVET_SURFACE_PARAMETERS(parameters)) {           \
    const int __place[3] = {__VA_ARGS__};                                                                          \
    unsigned __words[4];                                                                                           \
    unsigned short __narrow;                                                                                       \
    __CUVET_SURFACE_MODES(__CUVET_SULD, shape, coordinates)                                                        \
    _Element __element;                                                                                            \
    __builtin_memcpy(&__element, sizeof __element < 4 ? (void*)&__narrow : __words, sizeof __element);             \
    return __element;                                                                                              \
  }                                                                                                                \
  template <class _Element> __CUVET_DEVICE void name##read(_Element* __out, __CUVET_SURFACE_PARAMETERS(parameters)) { \
    *__out = name##read<_Element>(__surface, __CUVET_UNWRAP arguments, __mode);                                    \
  }                                                                                                                \
  template <class _Element> __CUVET_DEVICE void name##write(_Element __element, __CUVET_SURFACE_PARAMETERS(parameters)) { \
    const int __place[3] = {__VA_ARGS__};                                                                          \
    unsigned __words[4] = {};                                                                                      \
    unsigned short __narrow = 0;                                                                                   \
    __builtin_memcpy(sizeof __element < 4 ? (void*)&__narrow : __words, &__element, sizeof __element);             \
    __CUVET_SURFACE_MODES(__CUVET_SUST, shape, coordinates)                                                        \
  }

__CUVET_SURFACE(surf1D, "1d", "%6", (int x), (x), x)
__CUVET_SURFACE(surf2D, "2d", "%6, %7", (int x, int y), (x, y), x, y)
__CUVET_SURFACE(surf3D, "3d", "%6, %7, %8, %8", (int x, int y, int z), (x, y, z), x, y, z)
__CUVET_SURFACE(surf1DLayered, "a1d", "%8, %6", (int x, int __layer), (x, __layer), x, 0, __layer)
__CUVET_SURFACE(surf2DLayered, "a2d", "%8, %6, %7, %7", (int x, int y, int __layer), (x, y, __layer), x, y, __layer)
