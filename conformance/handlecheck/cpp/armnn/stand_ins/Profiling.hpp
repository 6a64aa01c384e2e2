#pragma once

#include <armnn/Logging.hpp>
#include <armnn/utility/Assert.hpp>
#include <mutex>
