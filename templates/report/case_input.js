// Read the fields of the "Try a case" form as `predict` reads cells.

const NEGATIVE_SIGNS = [...formModel.minusSigns, "()"];
const numberPatterns = formModel.numberPatterns.map((pattern) => new RegExp(pattern));
const columnFormats = new Map(formModel.columns);

// Apply the spellings of `column` to `rawValue`. Policy rules test the result.
function applySpellings(column, rawValue) {
  const spelling = column.spellings?.find(([rawText]) => rawText === rawValue);
  return spelling ? spelling[1] : rawValue;
}

// Apply the imputation of `column` to `value`. If `column` abstains on it, `abstentionCause` says why.
function imputeValue(column, value) {
  if (!columnFormats.get(column.name).intercepts) return { value };
  if (value === null && column.abstains_on_missing) return { value, abstentionCause: "missing" };
  if (value === null) return { value: column.missing_as ?? null, isImputed: "missing_as" in column };
  if (column.abstains_on_unseen && !column.categories.includes(value)) return { value, abstentionCause: "unseen" };
  const isUnseen = "unseen_as" in column && !column.categories.includes(value);
  return { value: isUnseen ? column.unseen_as : value, isImputed: isUnseen };
}

// Return the JSON value of `field`, or undefined if it is not valid for the data type of `column`.
function parseField(field, column) {
  const text = field.value.trim();
  if (field.validity.badInput) return undefined;
  if (text === "") return null;
  if (field.matches("select")) return JSON.parse(text);
  if (column.type === "date" || column.spellings?.some(([rawText]) => rawText === text)) return text;
  if (formModel.missingMarkers.includes(text.toLowerCase())) return null;
  if (/H:MM|M:SS/.test(column.written_as ?? "")) return parseClockTime(text, column);
  return parseNumber(text, columnFormats.get(column.name));
}

// Return the value of a number such as 120,000, 120K or ($30), or undefined if `text` is none.
function parseNumber(text, { patternIndex, decimalMark, isFraction }) {
  const groups = numberPatterns[patternIndex].exec(text)?.groups;
  if (!groups) return undefined;
  const joinGroups = (...names) => names.map((name) => groups[name] ?? "").join("");
  const sign = joinGroups("opening", "sign", "inner_sign", "closing");
  if (!["", "+", ...NEGATIVE_SIGNS].includes(sign)) return undefined;
  const isPercent = joinGroups("prefix_unit", "suffix_unit", "scaled_unit") === "%";
  const shift = formModel.scaleExponents[joinGroups("scale")] - (isPercent && isFraction ? 2 : 0);
  const [mantissa, exponent = 0] = groups.digits.split(/e/i);
  const digits = mantissa.split(decimalMark).map((part) => part.replace(/\D/g, "")).join(".");
  // Shifting the exponent in the text avoids the rounding error of a multiplication.
  const number = /^inf/i.test(mantissa) ? Infinity : Number(`${digits}e${Number(exponent) + shift}`);
  return NEGATIVE_SIGNS.includes(sign) ? -number : number;
}

// Return the seconds in a time such as 17:30, 5:30 PM or 1:10:00, or undefined if `text` is none.
function parseClockTime(text, column) {
  const match = /^(\d+):([0-5]\d(?:\.\d+)?)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$/i.exec(text);
  if (!match) return undefined;
  const [first, second, third = 0] = match.slice(1, 4).filter(Boolean).map(Number);
  if (match[4]) return ((first % 12) + (/p/i.test(match[4]) ? 12 : 0)) * 3600 + second * 60 + third;
  const isMinutes = !match[3] && column.written_as.some((notation) => /^MM?:SS$/.test(notation));
  return isMinutes ? first * 60 + second : first * 3600 + second * 60 + third;
}
