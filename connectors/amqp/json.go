package amqp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/weir-cql/weir/connectors/codec"
	"github.com/weir-cql/weir/lang"
	"github.com/weir-cql/weir/runtime/scalar"
)

const mostDepth = 1000

var (
	errTooDeep = fmt.Errorf("its body is nested more than %d deep", mostDepth)
	errTooLong = errors.New("its body is too long for a row")
)

// appendJSON adds a value as JSON, unless dst would grow past a limit.
func appendJSON(dst []byte, v value, depth, limit int) ([]byte, error) {
	switch v.code {
	case mapCode, listCode, list0Code, arrayCode:
		return appendCompound(dst, v, depth, limit)
	case floatCode:
		// Java prints a float in its own shortest form.
		if f := float64(math.Float32frombits(uint32(v.uint()))); math.Abs(f) <= math.MaxFloat32 {
			return strconv.AppendFloat(dst, f, 'g', -1, 32), nil
		}
	case ulongCode:
		return strconv.AppendUint(dst, v.uint(), 10), nil
	case timestampCode:
		return append(time.UnixMilli(v.int()).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), nil
	case decimal32Code, decimal64Code, decimalCode:
		if digits := decimalText(v); digits[len(digits)-1] <= '9' {
			return append(dst, digits...), nil
		}
	}
	p, known := scalarOf(v)
	if !known && !v.isNull() {
		return dst, errMalformed
	}
	return appendScalar(dst, p), nil
}

func appendScalar(dst []byte, p codec.Property) []byte {
	switch {
	case p.Kind == lang.Varchar:
		return scalar.AppendJSONString(dst, p.Value.Text)
	case p.Kind == lang.BigInt:
		return scalar.AppendInt(dst, p.Value.Int)
	case p.Kind == lang.Boolean:
		return strconv.AppendBool(dst, p.Value.Int != 0)
	case p.Kind != lang.Double:
		return append(dst, "null"...)
	case math.Abs(p.Value.Float) <= math.MaxFloat64:
		// The point keeps a column of whole doubles from being inferred as BIGINT.
		if f := p.Value.Float; f == math.Trunc(f) && math.Abs(f) < 1e15 {
			return strconv.AppendFloat(dst, f, 'f', 1, 64)
		}
		return strconv.AppendFloat(dst, p.Value.Float, 'g', -1, 64)
	}
	return append(scalar.AppendFloat(append(dst, '"'), p.Value.Float), '"')
}

func appendCompound(dst []byte, v value, depth, limit int) ([]byte, error) {
	brackets := "[]"
	if v.code == mapCode {
		brackets = "{}"
	}
	if depth > mostDepth {
		return dst, errTooDeep
	} else if v.code == mapCode && v.count%2 != 0 {
		return dst, errMalformed
	}
	dst = append(dst, brackets[0])
	i := 0
	for item, err := range v.items() {
		isKey := v.code == mapCode && i%2 == 0
		if v.code == mapCode && !isKey {
			dst = append(dst, ':')
		} else if i > 0 {
			dst = append(dst, ',')
		}
		start := len(dst)
		if i++; err == nil {
			dst, err = appendJSON(dst, item, depth+1, limit)
		}
		if err != nil {
			return dst, err
		} else if len(dst) > limit {
			return dst, errTooLong
		} else if isKey && dst[start] != '"' {
			dst = scalar.AppendJSONString(dst[:start], string(dst[start:]))
		}
	}
	return append(dst, brackets[1]), nil
}

// scalarOf gives a value the JMS type that is nearest to its own. It reports false for a null or a compound.
func scalarOf(v value) (p codec.Property, known bool) {
	switch p.Kind = lang.Varchar; v.code {
	case stringCode, symbolCode:
		p.Value.Text = v.text()
	case charCode:
		p.Value.Text = string(rune(v.uint()))
	case binaryCode:
		p.Value.Text = base64.StdEncoding.EncodeToString(v.data)
	case uuidCode:
		p.Value.Text = fmt.Sprintf("%x-%x-%x-%x-%x", v.data[:4], v.data[4:6], v.data[6:8], v.data[8:10], v.data[10:])
	case trueCode, falseCode, booleanCode:
		if p.Kind = lang.Boolean; v.bool() {
			p.Value.Int = 1
		}
	case byteCode, int8Code, long8Code, shortCode, intCode, longCode, timestampCode:
		p.Kind, p.Value.Int = lang.BigInt, v.int()
	case uint0Code, ulong0Code, ubyteCode, uint8Code, ulong8Code, ushortCode, uintCode, ulongCode:
		if p.Kind, p.Value.Int = lang.BigInt, int64(v.uint()); p.Value.Int < 0 {
			p.Kind, p.Value = lang.Double, lang.Value{Float: float64(v.uint())}
		}
	case floatCode:
		p.Kind, p.Value.Float = lang.Double, float64(math.Float32frombits(uint32(v.uint())))
	case doubleCode:
		p.Kind, p.Value.Float = lang.Double, math.Float64frombits(v.uint())
	case decimal32Code, decimal64Code, decimalCode:
		p.Kind = lang.Double
		p.Value.Float, _ = strconv.ParseFloat(decimalText(v), 64)
	default:
		return codec.Property{}, false
	}
	return p, true
}

// decimalText reads an IEEE 754 decimal with a binary coefficient.
func decimalText(v value) string {
	exponentBits, bias := uint(8), 101
	switch v.code {
	case decimal64Code:
		exponentBits, bias = 10, 398
	case decimalCode:
		exponentBits, bias = 14, 6176
	}
	sign, first := "", v.data[0]
	if first&0x80 != 0 {
		sign = "-"
	}
	if first&0x7c == 0x7c {
		return "NaN"
	} else if first&0x78 == 0x78 {
		return sign + "Infinity"
	}
	bits, coefficientBits, implied := new(big.Int).SetBytes(v.data), uint(8*len(v.data))-1-exponentBits, uint(0)
	if first&0x60 == 0x60 {
		coefficientBits, implied = coefficientBits-2, 1
	}
	high := new(big.Int).Rsh(bits, coefficientBits)
	exponent := int(high.Uint64()&(1<<exponentBits-1)) - bias
	coefficient := bits.Sub(bits, high.Lsh(high, coefficientBits))
	digits := coefficient.SetBit(coefficient, int(coefficientBits)+2, implied).String()
	switch point := len(digits) + exponent; {
	case exponent == 0:
		return sign + digits
	case exponent < 0 && point > 0:
		return sign + digits[:point] + "." + digits[point:]
	}
	return sign + digits + "e" + strconv.Itoa(exponent)
}
