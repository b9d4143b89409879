// The library after the macros of <windows.h> whose names a program might use.
#include <version>  // libstdc++ removes min and max on its first use.

#define near
#define far
#define small char
#define hyper long long
#define interface struct
#define pascal
#define IN
#define OUT
#define OPTIONAL
#define ERROR 0
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))

#include <oamp/oamp.hpp>

static_assert(max(1, 2) == 2, "the program keeps its macros");
