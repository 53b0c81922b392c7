import pytest

from geotell.replies.refusals import is_service_error


@pytest.mark.parametrize(
    "text",
    [
        "Error: 429 Too Many Requests",
        "ERROR",
        "[ERROR] request failed",
        "**API Error**: overloaded",
        "Error code: 529 - {'type': 'error'}",
        "Error processing image: cannot identify file",
        "openai.RateLimitError: You exceeded your current quota",
        "An error occurred (ThrottlingException) when calling the Converse operation",
        "Traceback (most recent call last):",
        "HTTP 503",
        "429 RESOURCE_EXHAUSTED. {'error': {'code': 429}}",
        "500 Server Error: Internal Server Error for url",
        "Request timed out.",
        "Request failed with status code 500",
        '{"error": {"message": "Rate limit reached", "code": 429}}',
        '{"type":"error","error":{"type":"overloaded_error"}}',
    ],
)
def test_what_clients_save_for_a_failure(text):
    assert is_service_error(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I can't tell. The margin of error: too large.",
        "Errors are likely here, as the photo is dark.",
        "Exceptional views like this are found in Norway.",
        "429 is painted on the bus.",
        "500 metres from the coast, perhaps.",
        "Time out of doors is common in such a climate.",
        '{"error": null, "city": "Lyon"}',
        '{"error_km": 25}',
        '{"error": "I cannot determine the location from this image."}',
    ],
)
def test_a_models_own_words(text):
    assert not is_service_error(text)
