import io

from python_calamine import CalamineWorkbook


def read_workbook(content):
    """Return the rows of the first sheet, read by a library that the service does not use."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
