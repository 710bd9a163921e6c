"""Classify a column by what its name says about its values. The last noun decides."""

import re
from enum import Enum, auto
from functools import lru_cache


class NameHint(Enum):
    NONE = auto()
    MEASUREMENT = auto()
    """A quantity, such as `salary` or `price_index`."""
    SHARED = auto()
    """Something that many rows share, such as `postcode`, `store_id` or `product_name`."""
    KEY = auto()
    """The key of a person or a record, such as `customer_id`."""
    SERIAL_NUMBER = auto()
    """A long number, such as `phone` or `order_number`. Short values are a count or a category."""
    PERSON_NAME = auto()
    PERSON = auto()
    """A person or a contact detail, such as `customer` or `email`. Few values are categories."""
    ROLE = auto()
    """A word for a person that can also name a number, such as `agent` or `insured`."""
    RECORD = auto()
    """A record, such as `ticket` or `loan`. Numbers are amounts, and few values are categories."""
    OTHER_KEY = auto()
    """The key of something else, such as `widget_id`."""


_ID = "id|identifier|uuid|guid|uid"
_KEY = f"{_ID}|pk|key|ref|reference|hash|token"
_NUMBER = "no|nr|nbr|num|number"
_PERSON = (
    "customer|cust|client|user|member|patient|person|employee|applicant|borrower|"
    "student|subscriber|respondent|participant|passenger|owner|holder|cardholder|policyholder|"
    "guest|visitor|buyer|payer|payee|recipient|sender|contact|driver|donor|voter|tenant|candidate|"
    "author|assignee|approver|reviewer|salesperson|cashier|underwriter|advis[eo]r|officer|manager|"
    "technician|doctor|physician|nurse|teacher|kunde|kunden|cliente"
)
_ROLE = (
    "(?<!user_)agent|rep|representative|supervisor|adjuster|handler|broker|clerk|consultant|analyst|"
    "inspector|recruiter|interviewer|instructor|worker|attorney|lawyer|surgeon|clinician|therapist|"
    "attending|reporter|request[eo]r|submitter|creator|caller|insured|claimant|beneficiary|spouse|"
    "guardian|kin|contestant|player|athlete"
)
_ABBREVIATED_PERSON = "pat|pt|subj|usubj|pers|resp|stud|memb|hh"
_RECORD = (
    "ticket|order|invoice|transaction|txn|account|acct|loan|application|case|claim|policy|contract|"
    "booking|reservation|session|record|receipt|payment|card|device|household|subject|serial|"
    "tracking|license|licence|tax|national|emp|staff|plate|badge|encounter|chassis"
)
_SHARED = (
    "store|shop|branch|outlet|site|office|warehouse|plant|product|item|article|sku|ean|upc|barcode|"
    "brand|model|make|category|type|class|group|segment|status|plan|channel|campaign|department|"
    "dept|team|region|district|county|state|province|country|city|town|area|zone|tract|fips|"
    "zip|zipcode|postcode|postal|post|plz|station|school|hospital|bank|company|employer|merchant|"
    "vendor|supplier|job|title|occupation|industry|sector|diagnosis|version|currency|language|"
    "centre|center|division|facility|clinic|ward|route|dealer|"
    "gtin|isbn|ndc|snomed|loinc|drug|procedure"
)
_MEASUREMENT = (
    "price|cost|amount|amt|salary|wage|income|revenue|sales|profit|balance|debt|assets|value|total|"
    "sum|count|score|rank|rate|ratio|age|size|weight|height|length|area|volume|population|bytes|"
    "distance|duration|days|seconds|time|timestamp|date|usd|eur|gdp"
)
_PHONE = "phone|telephone|tel|telefon|telefono|mobile|cell|cellphone|fax|msisdn"
_DOCUMENT = (
    "ssn|nino|nhs|cpf|dni|bsn|pesel|aadhaar|passport|iban|pan|imei|vin|mrn|npi|security|"
    "registration|vrm|(number|licen[cs]e)_?plate"
)
_PATTERNS = {
    NameHint.MEASUREMENT: (
        f"_({_MEASUREMENT})$|^_(gross|total|sum|avg|mean|annual|monthly)_"
        "|[a-z](?<!_row)(?<!_record)_index$|_(per|since)_"
        "|_(year|yr|quarter|month|week|day|hour)$"
        f"|^_({_MEASUREMENT}|years|months|weeks|hours)_(at|in|on|with|to|from)_"  # years_at_company
        "|^_(n|num|number|no)_(of_|[a-z_]+[^su]s$)"  # As in n_visits or number_of_loans.
    ),
    NameHint.SHARED: f"_({_SHARED})(_?({_KEY}|{_NUMBER}|{_PHONE}|code|name|address))?$"
    f"|^_(({_SHARED})_of|occupation|nationality|education)_({_PERSON}|{_ROLE})$",
    NameHint.KEY: (
        f"^_({_ID})$|_({_PERSON}|{_ROLE}|{_RECORD})_?({_KEY})$|_({_PERSON})_?({_NUMBER})$"
        f"|^_id_?({_PERSON}|{_RECORD})$|_({_ABBREVIATED_PERSON})_?id$"
    ),
    NameHint.SERIAL_NUMBER: (
        f"_({_PHONE}|{_DOCUMENT})(_?({_NUMBER}|home|work))?$|_({_RECORD})_?({_NUMBER})$"
    ),
    NameHint.PERSON_NAME: (
        f"_(first|last|middle|given|family|full|maiden|sur|fore|nick|screen|display|legal|preferred|f|l|"
        f"{_PERSON}|{_ROLE}|by)_?name$|_name_(first|last|given|family)$|_known_as$"
        "|^_(name|vorname|nachname|nom|prenom|nombre|apellido)$"
    ),
    NameHint.PERSON: (
        f"^(?!_({_MEASUREMENT}|months|years)_)"  # As in income_applicant or months_at_address.
        f".*_({_PERSON}|e_?mail|login|handle|address|addr|street|ip)(_?(code|line))?$"
        "|(ed|sold|made|taken)_?by$"
    ),
    NameHint.ROLE: (
        f"_({_PERSON}|{_ROLE}|staff|twitter|instagram|linked_?in|skype)$"
        "|_(assigned|reports|bill|sold)_?to$|_(emp|staff|acct|account|pat|login|u)_?name$"
        "|_(e_?mail|phone)_hash$"
    ),
    NameHint.RECORD: f"_({_RECORD})(_?code)?$",
    NameHint.OTHER_KEY: f"_({_KEY})$|^_id_",
}
_WORD_BY_ABBREVIATION = {"nm": "name", "mbr": "member", "usr": "user"}
_CODE_PATTERN = "code$|_(cd|mcc|naics|sic|nace|icd|drg)$"
_PERSONAL_ATTRIBUTE_PATTERN = (
    f"^(_({_PERSON}|{_ROLE}|{_ABBREVIATED_PERSON}|emp|is))?_(sex|gender|(fe)?male|ethnicity|age|dob|"
    "birth_?(date|dt|day|year)|(date|year)_?(of_?)?birth)(_(code|cd|years))?$"
)
_DEMOGRAPHIC_GROUP_PATTERN = (
    "birth|_(dob|born|age|sex|gender|ethnicity|race|cohort|generation|stratum|event)(_|$)"
)
_ROW_INDEX_NAMES = ("column 1", "Unnamed: 0", "__index_level_0__", "...1", "rownames")
"""The names that id3gen, pandas, Arrow and R give to the unnamed index of an exported frame."""
_ROW_ID_PATTERN = f"_({_KEY}|{_NUMBER}|index|row)$|^_id_"


@lru_cache(maxsize=1024)
def classify_column_name(name: str) -> NameHint:
    words = _join_words(name)
    hints = (hint for hint, pattern in _PATTERNS.items() if re.search(pattern, words))
    return next(hints, NameHint.NONE)


def is_key_name(name: str) -> bool:
    return classify_column_name(name) is NameHint.KEY


def is_row_id_name(name: str) -> bool:
    """Return whether `name` marks integers that do not repeat as ids."""
    return name in _ROW_INDEX_NAMES or bool(re.search(_ROW_ID_PATTERN, _join_words(name)))


def is_personal_attribute_name(name: str) -> bool:
    """Return whether `name` is that of a person's sex, ethnicity, age or date of birth."""
    return bool(re.search(_PERSONAL_ATTRIBUTE_PATTERN, _join_words(name)))


def may_name_demographic_group(name: str) -> bool:
    """Return whether `name` suggests groups of one sex or age, as `age_band` and `event` do."""
    return bool(re.search(_DEMOGRAPHIC_GROUP_PATTERN, _join_words(name)))


def may_name_codes(name: str) -> bool:
    """Return whether `name` suggests labels that rows share, as `store` and `reason_code` do."""
    hint = classify_column_name(name)
    if hint is NameHint.NONE:
        return bool(re.search(_CODE_PATTERN, _join_words(name)))
    return hint in (NameHint.SHARED, NameHint.OTHER_KEY)


def is_zip_code_name(name: str) -> bool:
    return "zip" in _join_words(name)


def may_name_count(name: str) -> bool:
    """Return whether the `#` in `name` can mean "how many", as in `Households in need #`."""
    return bool(re.search(r"\w.*#$", name)) and classify_column_name(name) is NameHint.NONE


def _join_words(name: str) -> str:
    """Return the lower-case words of `name`, each after an underscore: `_customer_id`."""
    name = name.removesuffix("__c")  # Salesforce marks custom fields with it.
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).replace("#", "_no"))
    return "".join(f"_{_WORD_BY_ABBREVIATION.get(word, word)}" for word in map(str.lower, words))
