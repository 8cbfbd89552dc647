package unwind

// The forms of attributes (DWARF 5, 7.5.6), with GNU's for split and shared debug files.
const (
	formAddr          = 0x01
	formBlock2        = 0x03
	formBlock4        = 0x04
	formData2         = 0x05
	formData4         = 0x06
	formData8         = 0x07
	formString        = 0x08
	formBlock         = 0x09
	formBlock1        = 0x0a
	formData1         = 0x0b
	formFlag          = 0x0c
	formSdata         = 0x0d
	formStrp          = 0x0e
	formUdata         = 0x0f
	formSecOffset     = 0x17
	formExprloc       = 0x18
	formFlagPresent   = 0x19
	formStrx          = 0x1a
	formAddrx         = 0x1b
	formStrpSup       = 0x1d
	formData16        = 0x1e
	formLineStrp      = 0x1f
	formImplicitConst = 0x21
	formLoclistx      = 0x22
	formRnglistx      = 0x23
	formStrx1         = 0x25
	formStrx2         = 0x26
	formStrx3         = 0x27
	formStrx4         = 0x28
	formAddrx1        = 0x29
	formAddrx2        = 0x2a
	formAddrx3        = 0x2b
	formAddrx4        = 0x2c
	formGNUAddrIndex  = 0x1f01
	formGNUStrIndex   = 0x1f02
	formGNUStrpAlt    = 0x1f21
)

// formValue is an attribute's value. A string in another section is still an offset.
type formValue struct {
	form   uint64
	number uint64
	text   string
}

// readForm reads a value of a form that a unit's first entry or a line table's header may have.
func readForm(c *cursor, form uint64, format unitFormat) formValue {
	value := formValue{form: form}
	switch form {
	case formFlagPresent, formImplicitConst:
	case formData1, formFlag, formStrx1, formAddrx1:
		value.number = c.unsigned(1)
	case formData2, formStrx2, formAddrx2:
		value.number = c.unsigned(2)
	case formStrx3, formAddrx3:
		value.number = c.unsigned(3)
	case formData4, formStrx4, formAddrx4:
		value.number = c.unsigned(4)
	case formData8:
		value.number = c.unsigned(8)
	case formData16:
		c.skip(16)
	case formAddr:
		c.skip(format.addressSize)
	case formSecOffset, formStrp, formLineStrp, formStrpSup, formGNUStrpAlt:
		value.number = c.unsigned(format.offsetSize)
	case formUdata, formSdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		value.number = c.uleb()
	case formString:
		value.text = string(c.text())
	case formBlock, formExprloc:
		c.skip(c.uleb())
	case formBlock1:
		c.skip(c.unsigned(1))
	case formBlock2:
		c.skip(c.unsigned(2))
	case formBlock4:
		c.skip(c.unsigned(4))
	default:
		c.failed = true
	}
	return value
}

// text returns a string value, or "" if it is in another file.
func (d *debugReader) text(value formValue) string {
	switch value.form {
	case formStrp:
		return d.strings.textAt(value.number)
	case formLineStrp:
		return d.lineStrings.textAt(value.number)
	}
	return value.text
}
