#include "os/library.h"
