/* Rows of float32 to and from decimal text. Both directions do the usual numbers exactly, whatever the
   locale, and decline the rest, which the caller hands to a general routine. */
#ifndef I2V_DECIMAL_H
#define I2V_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

enum { VALUE_BYTES = 16 }; /* the most that one value and its space take */
enum { SPARE_BYTES = 32 }; /* how far past its end a row's writer may scribble */

/* Writes the values with a space between them, each as NumPy prints it (the shortest digits that read
   back the same) or, if `fixed`, as printf's "%f" does. Returns the bytes written, or -1 to decline. */
int64_t format_values(const float *values, int64_t count, bool fixed, char *text);

/* Reads `count` numbers, each after one space, from `text` up to `end`, which must point at a newline.
   Unless `exact`, a result need only round to the right float32. Returns false to decline. */
bool parse_values(const char *text, const char *end, int64_t count, bool exact, double *values);

#endif
