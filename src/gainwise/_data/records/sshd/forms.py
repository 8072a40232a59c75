"""The messages that sshd and PAM write, after the format strings in OpenSSH's source.

The client chooses its login name, its disconnect message and more, and may make them look like anything. So the event
is read from a message's fixed opening words alone, and the address from the side that the client cannot reach: right
after the opening where its text comes last, and at the very end where its text comes first.
"""

from dataclasses import dataclass
from enum import IntEnum, auto


class Event(IntEnum):
    """In the order of a connection's life; `connections` relies on that."""

    CONNECTED = auto()
    NAMED = auto()  # a login name was given, and perhaps a key offered
    NAMED_IN_CHILD = auto()
    PAM_UNKNOWN = auto()
    PAM_FAILED = auto()
    PROMPT_FAILED = auto()  # PAM's word on a keyboard-interactive attempt
    PASSWORD_FAILED = auto()
    PASSWORD_PARTIAL = auto()  # right, but another factor is needed
    PASSWORD_ACCEPTED = auto()
    KEY_ACCEPTED = auto()
    IN_SESSION = auto()
    LEFT = auto()  # closed after logging in
    CLOSED = auto()
    DROPPED = auto()  # by the listener, whose one process speaks of many connections
    PAM_FAILED_MORE = auto()
    REMARK = auto()
    SERVER = auto()  # about no connection
    REPEATED = auto()  # by syslog, of the line above


@dataclass(frozen=True)
class Form:
    """`opening`, then the client's text if `text` says so, then `rest`, whose named groups are the fields."""

    event: Event
    opening: str  # has few spellings, so that each is looked up once
    rest: str = ""
    text: str | None = None  # the field that the client's text fills; `rest` must then reach the end
    known: bool | None = None  # whether the server knows the login name


# Plain ASCII classes keep these patterns on the regex engine's fastest path. Addresses are checked afterwards.
_ADDRESS = "(?P<address>[!-~]+)"
_PORT = " port (?P<port>[0-9]+)"
_PEER = f"{_ADDRESS}{_PORT}"
_OLD_PEER = f"{_ADDRESS}(?:{_PORT})?"  # before OpenSSH 7.3, many messages had no port
_AFTER_KEY = f" from {_PEER}(?: ssh2(?:: .*)?)?$"  # a certificate's description holds text of the client's
_BRACKETED = r"\[(?P<address>[!-Z_-~]+)\]"
_LEVEL = "(?:error: |fatal: )?"
_PROMPTED = "(?:password|keyboard-interactive(?:/[a-z]+)?)"
_METHOD = "[a-z][a-z0-9/@.-]*"
_PAM = r"(?:pam_unix\(sshd:auth\): |\(pam_unix\) )?"
_PAM_SESSION = r"(?:pam_unix\(sshd:session\): |\(pam_unix\) )?session "
_PAM_REST = "[!-~]* uid=[0-9]+ euid=[0-9]+ tty=[!-~]* ruser=[!-~]* "
_PAM_REST += "rhost=(?P<address>[!-~]*)(?: +(?:user=(?P<login>.*))?)?$"
_NO_USER = "User not known to the underlying authentication module"
_PAM_NO = f"(?:error: )?PAM: (?:[Aa]uthentication (?:failure|error|failed)|[Pp]ermission denied|{_NO_USER})"
_PAM_HOST = f" from {_ADDRESS}(?: via [!-~]+)?$"  # macOS adds the server's own address
_GONE = "(?:Disconnected|Timeout, client not responding|terminating inactive connection) from"
_ENDED = f"{_LEVEL}(?:Connection (?:closed|reset) by|{_GONE}) "
_TOO_SLOW = f"{_LEVEL}Timeout before authentication for"
_BROKE = f"{_LEVEL}(?:Disconnecting|Unable to negotiate with|(?:[a-z_]+: |banner exchange: )?Connection from) "


def _attempt(event: Event, opening: str, rest: str = f" from {_PEER}(?: ssh2)?$") -> tuple[Form, Form]:
    return (
        Form(event, f"{opening} for (?:(?:invalid|illegal) user |<invalid username>)", rest, "login", known=False),
        Form(event, f"{opening} for ", rest, "login", known=True),
    )


def _ending(opening: str, rest: str) -> tuple[Form, ...]:
    return (
        Form(Event.CLOSED, f"{opening}invalid user ", rest, "login", known=False),
        Form(Event.CLOSED, f"{opening}authenticating user ", rest, "login", known=True),
        Form(Event.LEFT, f"{opening}user ", rest, "login", known=True),
    )


# The first opening that fits decides, so the longer of two alike comes first.
FORMS = (
    *_attempt(Event.PASSWORD_FAILED, f"Failed {_PROMPTED}"),
    Form(Event.PASSWORD_PARTIAL, f"Partial {_PROMPTED} for ", f" from {_PEER} ssh2$", "login", known=True),
    Form(Event.PASSWORD_ACCEPTED, f"Accepted {_PROMPTED} for ", f" from {_PEER}(?: ssh2)?$", "login", known=True),
    Form(Event.KEY_ACCEPTED, f"Accepted {_METHOD} for ", _AFTER_KEY, "login", known=True),
    *_attempt(Event.NAMED, f"(?:Failed none|Postponed {_PROMPTED}|{_LEVEL}maximum authentication attempts exceeded)"),
    *_attempt(Event.NAMED, f"(?:Failed|Postponed|Partial) {_METHOD}", _AFTER_KEY),
    Form(Event.NAMED, "(?:Invalid|Illegal) user ", f" from {_OLD_PEER}$", "login", known=False),
    Form(Event.IN_SESSION, "(?:User child is on pid|subsystem request for|Starting session:|Close session:) "),
    Form(Event.IN_SESSION, f"{_PAM_SESSION}opened for user "),
    # Only a name that has an account is refused in these words, so this one is not the client's invention.
    Form(Event.NAMED, "User ", f"(?P<login>[!-~]+)(?: from {_ADDRESS})? not allowed because ", known=False),
    Form(Event.NAMED, "ROOT LOGIN REFUSED FROM ", _OLD_PEER),
    Form(Event.NAMED_IN_CHILD, "input_userauth_request: (?:invalid|illegal) user ?", "(?P<login>.*)", known=False),
    Form(Event.PAM_UNKNOWN, f"{_PAM}check pass; user unknown", known=False),
    Form(Event.PAM_FAILED, f"{_PAM}authentication failure; logname=", _PAM_REST),
    Form(Event.PAM_FAILED_MORE, "(?:PAM )?[0-9]{1,4} more authentication failures?; logname=", _PAM_REST),
    *_attempt(Event.PROMPT_FAILED, _PAM_NO, _PAM_HOST),
    Form(Event.CLOSED, f"{_LEVEL}Received disconnect from ", _OLD_PEER),
    *_ending(_ENDED, f" {_PEER}$"),
    *_ending(_BROKE, f" {_PEER}(?:: .*| timed out)$"),
    Form(Event.CONNECTED, "Connection from ", f"{_OLD_PEER}(?P<ended>: | timed out)?"),
    # sshd does not shorten this name, so spaces in it can push the real address past the cut, and leave no trace.
    Form(Event.CLOSED, "administratively prohibited connection for invalid user ", known=False),
    Form(Event.CLOSED, "administratively prohibited connection for ", f" from {_PEER}$", "login", known=True),
    Form(Event.CLOSED, f"{_TOO_SLOW} connection from ", f"{_ADDRESS} to [!-~]+ pid = (?P<pid>[0-9]+)"),
    Form(Event.CLOSED, f"(?:{_ENDED}|{_BROKE}|{_TOO_SLOW} |Did not receive identification string from )", _OLD_PEER),
    Form(Event.CLOSED, f"{_LEVEL}(?:Read error from remote host|Closing connection to) ", _OLD_PEER),
    Form(Event.CLOSED, f"{_LEVEL}Protocol major versions differ for ", _OLD_PEER),
    Form(Event.CLOSED, "Bad protocol version identification ", f" from {_OLD_PEER}$", "banner"),
    Form(Event.CLOSED, f"{_LEVEL}(?:Disconnecting|Write failed|Read from socket failed): "),
    Form(Event.CLOSED, f"{_PAM_SESSION}closed for user "),
    Form(Event.DROPPED, "drop connection #[0-9]{1,4} from ", f"{_BRACKETED}:(?P<port>[0-9]+)"),
    Form(Event.DROPPED, "refused connect from ", r" \((?P<address>[!-'*-~]+)\)$", "name"),
    Form(Event.CONNECTED, "reverse mapping checking getaddrinfo for ", f" {_BRACKETED} failed[ A-Z!.-]*$", "name"),
    Form(Event.CONNECTED, "Address ", f"{_ADDRESS} maps to "),
    Form(Event.CONNECTED, f"{_LEVEL}(?:kex_exchange_identification|kex_protocol_error):"),
    Form(Event.CONNECTED, f"{_LEVEL}Protocol major versions differ:"),
    Form(Event.REMARK, r"(?:PAM service\(sshd\) ignoring max retries|pam_[a-z_0-9]{1,20}\(sshd:[a-z]+\): )"),
    Form(Event.REMARK, "(?:debug[123]:|Transferred:|userauth_pubkey:|Accepted key|Accepted certificate ID) "),
    Form(Event.REMARK, "error: Could not get shadow information for "),
    Form(Event.SERVER, f"{_LEVEL}(?:Server listening on |Received (?:signal |SIGHUP)|[Ss]ession process )"),
    Form(Event.SERVER, f"{_LEVEL}(?:(?:beginning|in|exited) MaxStartups throttling|srclimit_penalise: )"),
    Form(Event.SERVER, "(?:PerSourcePenalties|Max[Ss]tartups) logging rate-limited"),
    Form(Event.REPEATED, "last message repeated [1-9][0-9]{0,8} times?"),
)
