/* What libheapprofiler.so is linked against in place of glibc's dlsym, which moved from libdl to
 * libc in 2.34. A reference with no version finds it in either. */
#include <features.h>

#ifdef __GLIBC__
void dlsym(void)
{
}
#endif
