from relaywall.core.capture import Capture
from relaywall.methods import reconstruct
