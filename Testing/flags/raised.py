def codes(summary):
    return {flag.code for flag in summary.qc.flags}


def severities(flags, code):
    """List the severity of each flag with that code."""
    return [flag.severity for flag in flags if flag.code == code]


def only(flags, code):
    (flag,) = (flag for flag in flags if flag.code == code)
    return flag
