#pragma once

#include <armnn/Logging.hpp>
#include <mutex>
