/* Making the counts permanent where the user looks for them: on request, and at exit. All that is here is
 * called during a visit. */
#ifndef PK_RT_SAVE_H
#define PK_RT_SAVE_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

bool pk_rt_save_write(void);
bool pk_rt_save_dump(void);
/* When LLVM's runtime would write the profile. Destructors run after that, and may crash. */
void pk_rt_save_before_destructors(void);
void pk_rt_save_at_end(void);

#pragma GCC visibility pop
#endif
