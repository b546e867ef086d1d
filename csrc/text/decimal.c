#include "decimal.h"

#include <math.h>
#include <string.h>

typedef unsigned __int128 uint128;

enum { LARGEST_EXACT_POWER = 22, MOST_DIGITS = 19 };

static const double POWERS_OF_TEN[LARGEST_EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static const uint64_t POWERS_OF_FIVE[] = {
    1,          5,           25,           125,          625,           3125,           15625,
    78125,      390625,      1953125,      9765625,      48828125,      244140625,      1220703125,
    6103515625, 30517578125, 152587890625, 762939453125, 3814697265625, 19073486328125, 95367431640625};

typedef struct {
    uint32_t digits; /* at most nine */
    int exponent;    /* the number is digits * 10^exponent */
} Decimal;

/* The shortest decimal that rounds to `value`, and the nearest of those. From 1e-30 to 1e6 the products
   fit 128 bits, and the midpoints to the neighbouring floats have too many digits to be candidates. */
static Decimal shortest(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    int step_exponent = (int)(bits >> 23) - 150; /* the next float is 2^step_exponent further */
    uint32_t fraction = bits & 0x7FFFFF;         /* if 0, the previous one is only half as far */
    /* Scale so that the numbers which round to `value` span from 1 to 10. In units of 2^-22, the
       constants are log10(2) and log10(4/3). */
    int scale = -((step_exponent * 1262611 - (fraction ? 0 : 524031)) >> 22);
    int shift = 2 - step_exponent - scale;
    uint128 quarter_step = (uint128)POWERS_OF_FIVE[scale / 2] * POWERS_OF_FIVE[scale - scale / 2];
    uint128 scaled = quarter_step * ((fraction | 0x800000) * 4);
    uint32_t below = (uint32_t)((scaled - (fraction ? 2 * quarter_step : quarter_step)) >> shift);
    uint32_t above = (uint32_t)((scaled + 2 * quarter_step) >> shift);

    /* That span holds a whole number, and at most one multiple of ten, which is a digit shorter. */
    uint32_t halves = (uint32_t)(scaled >> (shift - 1)), nearest = halves / 2;
    nearest += (nearest == below) | (halves & (nearest | (scaled << (129 - shift) != 0)) & 1); /* ties to even */
    uint32_t tens = above / 10, shorter = tens * 10 > below;
    Decimal number = {nearest + (-shorter & (tens - nearest)), (int)shorter - scale};
    for (; number.digits % 10 == 0; number.exponent++) number.digits /= 10;
    return number;
}

static int digit_count(uint32_t n) {
    return 1 + (n >= 10) + (n >= 100) + (n >= 1000) + (n >= 10000) + (n >= 100000) + (n >= 1000000) + (n >= 10000000) +
           (n >= 100000000);
}

/* The last `count` (up to nine) digits of n. Copies of a fixed size keep this free of branches. */
static char *put_digits(char *text, uint32_t n, int count) {
    static const char PAIRS[] =
        "0001020304050607080910111213141516171819202122232425262728293031323334353637383940414243444546474849"
        "5051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";
    char padded[32] = {(char)('0' + n / 100000000)};
    uint32_t high = n / 10000 % 10000, low = n % 10000;
    memcpy(padded + 1, PAIRS + high / 100 * 2, 2);
    memcpy(padded + 3, PAIRS + high % 100 * 2, 2);
    memcpy(padded + 5, PAIRS + low / 100 * 2, 2);
    memcpy(padded + 7, PAIRS + low % 100 * 2, 2);
    memcpy(text, padded + 9 - count, 16);
    return text + count;
}

/* The digits, with a point after the first `whole` of them. */
static char *put_with_point(char *text, uint32_t digits, int count, int whole) {
    put_digits(text, digits, count);
    text[whole] = '.';
    return put_digits(text + whole + 1, digits, count - whole);
}

static char *put_shortest(char *text, float value) {
    Decimal number = value ? shortest(value) : (Decimal){0, 0};
    int count = digit_count(number.digits), whole = count + number.exponent;
    if (value && value < 1e-4) {
        text = count > 1 ? put_with_point(text, number.digits, count, 1) : put_digits(text, number.digits, 1);
        memcpy(text, "e-", 2);
        return put_digits(text + 2, (uint32_t)(1 - whole), 2);
    }
    if (whole <= 0) {
        memcpy(text, "0.000", 5);
        return put_digits(text + 2 - whole, number.digits, count);
    }
    for (; count <= whole; count++) number.digits *= 10;
    return put_with_point(text, number.digits, count, whole);
}

static char *put_fixed(char *text, float value) {
    uint64_t millionths = (uint64_t)llrint(value * 1e6); /* the product is exact */
    uint32_t whole = (uint32_t)(millionths / 1000000);
    text = put_digits(text, whole, digit_count(whole));
    *text = '.';
    return put_digits(text + 1, (uint32_t)(millionths % 1000000), 6);
}

int64_t format_values(const float *values, int64_t count, bool fixed, char *text) {
    char *at = text;
    for (int64_t i = 0; i < count; i++) {
        float size = fabsf(values[i]);
        if (!(size < 1e6f) || (size && size < 1e-30f)) return -1;
        *at = '-';
        at += signbit(values[i]) != 0;
        at = fixed ? put_fixed(at, size) : put_shortest(at, size);
        *at++ = ' ';
    }
    return at - text - 1;
}

static const char *take_digits(const char *text, uint64_t *number) {
    for (unsigned digit; (digit = (unsigned char)*text - '0') < 10; text++) *number = *number * 10 + digit;
    return text;
}

/* Whether an error in a double's last bits could change the float32 that it rounds to. */
static bool near_float_midpoint(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & 0x1FFFFFFF) - (0x10000000 - 4) <= 8;
}

static const char *take_number(const char *text, bool exact, double *value) {
    static const double SIGNS[] = {1, -1};
    bool negative = *text == '-';
    const char *start = text + negative;
    uint64_t digits = 0;
    text = take_digits(start, &digits);
    int64_t count = text - start, exponent = 0;
    if (*text == '.') {
        const char *fraction = text + 1;
        text = take_digits(fraction, &digits);
        exponent = fraction - text;
        count -= exponent;
    }
    if (count > MOST_DIGITS) /* leading zeros overflow nothing */
        for (; *start == '0' || *start == '.'; start++) count -= *start == '0';
    if (count < 1 || count > MOST_DIGITS) return NULL;
    if ((*text | 0x20) == 'e') {
        const char *sign = text + 1, *first = sign + (*sign == '-' || *sign == '+');
        uint64_t power = 0;
        text = take_digits(first, &power);
        if (text == first || text - first > 3) return NULL;
        exponent += *sign == '-' ? -(int64_t)power : (int64_t)power;
    }
    if (exponent < -LARGEST_EXACT_POWER || exponent > LARGEST_EXACT_POWER) return NULL;
    /* With both operands exact, one operation rounds correctly. */
    double size = exponent < 0 ? digits / POWERS_OF_TEN[-exponent] : digits * POWERS_OF_TEN[exponent];
    if (digits >> 53 && (exact || near_float_midpoint(size))) return NULL;
    *value = size * SIGNS[negative];
    return text;
}

bool parse_values(const char *text, const char *end, int64_t count, bool exact, double *values) {
    for (int64_t i = 0; i < count; i++)
        if (*text != ' ' || !(text = take_number(text + 1, exact, values + i))) return false;
    while (*text == ' ' || *text == '\r') text++;
    return text == end;
}
