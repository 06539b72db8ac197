/* Functions that the linker would bind to a version above glibc 2.34, built on older ones. */
#include <math.h>

double hypot(double x, double y)
{
	return (double)hypotl(x, y);
}
