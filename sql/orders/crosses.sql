-- Whether a day enters the window, or leaves it, after the first night and up to the last.
(
    day > {{ first | literal }} and day <= {{ last | literal }}
    or day > {{ first_after | literal }} and day <= {{ last_after | literal }}
)
