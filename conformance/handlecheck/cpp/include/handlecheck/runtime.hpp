// The part of a driver that does not depend on the implementation: the protocol's loop, the memory
// tracker and the coverage counters. These are definitions, so only one source file may include it.
#pragma once

#include "runtime/hooks.hpp"
#include "runtime/serve.hpp"
