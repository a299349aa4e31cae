"""English function words.

The list holds no word that can be a subject. Some common lists drop "bill", "interest", "fire" and
"system", and with them whole topics. It includes the stems that apostrophes leave.
"""

_ENGLISH = """
a an the this that these those such same other others another each every either neither both all
any some no none few fewer many much more most less least several enough own
i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
she her hers herself it its itself they them their theirs themselves one ones
anybody anyone anything everybody everyone everything nobody nothing somebody someone something
who whom whose which what whoever whatever whichever when whenever where wherever why how
am is are was were be been being have has had having do does did doing done
can cannot could may might must shall should will would ought
ain aren couldn didn doesn don hadn hasn haven isn mustn needn shan shouldn wasn weren wouldn
d ll m re s t ve
about above across after against along amid among amongst around as at before behind below beneath
beside besides between beyond by despite down during except for from in inside into of off on onto
out outside over per since than through throughout till to toward towards under unlike until unto
up upon via with within without
and or nor but yet so if unless whether because although though while whilst whereas lest
again almost already also always anyway anywhere else elsewhere even ever everywhere further
furthermore hence here hereby herein herewith however indeed instead just maybe meanwhile merely
moreover never nevertheless not now often once only otherwise perhaps quite rather really sometimes
somewhat somewhere still then thence there thereafter thereby therefore therein thereof thereto
thus together too very well whereby wherein yes etc
"""

ENGLISH = frozenset(_ENGLISH.split())
