package policy

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// ParseSize reads a size as people type it: 30000, 512m, 512 MB, 1.5GiB. Every
// unit is a power of 1024, as in Docker.
func ParseSize(text string) (int64, error) {
	s := strings.ToLower(strings.Join(strings.Fields(text), " "))
	s = strings.NewReplacer("bytes", "b", "byte", "b", "kilo", "k", "mega", "m", "giga", "g", "tera", "t").Replace(s)
	digits := strings.TrimRight(s, "kmgtib ")
	unit := strings.TrimSuffix(strings.TrimSpace(s[len(digits):]), "b")
	power := 0
	if unit != "" {
		if power = strings.Index("kmgt", unit[:1]) + 1; power == 0 || unit[1:] != "" && unit[1:] != "i" {
			digits = ""
		}
	}
	n, ok := decimal(digits)
	if size := math.Ldexp(n, 10*power); ok && size < 1<<62 {
		return int64(size), nil
	}
	return 0, fmt.Errorf("%q is not a size; write it like 30000, 256MiB or 2G", text)
}

// FormatSize writes a size in the largest unit that it fills.
func FormatSize(size int64) string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if n := math.Ldexp(float64(size), -10*(4-i)); n >= 1 {
			return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") + unit
		}
	}
	return strconv.FormatInt(size, 10) + " bytes"
}

// ParseDuration reads a duration such as 90s, 1m30s, 30d or 2 minutes. A bare
// number counts seconds.
func ParseDuration(text string) (time.Duration, error) {
	s, negative := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "-")
	if _, bare := decimal(s); bare {
		s += "s"
	}
	var total float64
	for {
		rest := strings.TrimLeft(s, "0123456789.")
		n, ok := decimal(s[:len(s)-len(rest)])
		rest = strings.TrimSpace(rest)
		s = strings.TrimLeftFunc(rest, unicode.IsLetter)
		unit := durationUnit(rest[:len(rest)-len(s)])
		if total += math.Round(n * float64(unit)); !ok || unit == 0 || total >= math.MaxInt64 {
			return 0, fmt.Errorf("%q is not a duration; write it like 30s, 5m, 1h30m or 30d", text)
		}
		if s = strings.TrimSpace(s); s == "" {
			break
		}
	}
	if negative {
		total = -total
	}
	return time.Duration(total), nil
}

const day = 24 * time.Hour

func durationUnit(word string) time.Duration {
	switch word {
	case "ns":
		return time.Nanosecond
	case "us", "µs":
		return time.Microsecond
	case "ms", "msec", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	case "y", "year", "years":
		return 365 * day
	}
	return 0
}

// decimal takes digits with at most one point, and no other form of number.
func decimal(s string) (float64, bool) {
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil && strings.Trim(s, "0123456789.") == "" && !strings.ContainsAny(s, "ex_")
}
