#include "base/safe_text.h"
