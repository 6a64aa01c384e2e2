// The bulk of the driver kit, compiled apart so that an edit of your class does not rebuild it.
#include <handlecheck/runtime.hpp>
