"""Size limits on input, far above real use. Past one, the input is refused at once."""

MAX_CLASSES = 500
MAX_ACTIONS = 500
MAX_COLUMNS = 20_000
MAX_TABLE_CELLS = 1_000_000
MAX_LINE_BYTES = 16 * 2**20
MAX_FORMULA_LENGTH = 2_000
MAX_FORMULA_NESTING = 50
MAX_RULE_FILE_BYTES = 512 * 2**20
MAX_RULE_FILE_NESTING = 20
MAX_WORKBOOK_BYTES = 4 * 2**30
# A sheet's range may pass the first of these only if it keeps within the second.
MAX_SPARSE_SHEET_CELLS = 10_000_000
MAX_SHEET_CELLS_PER_VALUE = 10
MAX_JSON_NESTING = 50


# Nothing is saved or shown that fewer cases, or groups of cases, share. That way nobody can be picked out.
FEWEST_UNITS = 5
