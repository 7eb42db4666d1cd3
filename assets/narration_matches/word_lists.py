"""The English that the dictionary does not know: small words, and the habits of people who narrate."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = _words(
    "a an the this that these those my your our his her their its some any each every another"
)
OBJECT_PRONOUNS = _words("it them everything me us him yourself")
SUBJECTS = _words("i we you they he she let's lets i'll we'll you'll they'll i'd we'd you'd")
# After one of these, a word that could be a noun or a verb is a verb: "let's plate", "we oil".
VERB_CUES = SUBJECTS | _words(
    """gonna wanna gotta will would can could should must might may shall don't doesn't didn't won't can't
    cannot please"""
)
# "Going to plate" has a verb, and "transfer to plate" a noun.
BEFORE_INFINITIVE = _words(
    "going want wants need needs have has got like how ready time try trying about able"
)
COPULAS = _words(
    """am is are was were be been being i'm we're you're they're it's that's he's she's isn't aren't get
    gets got getting look looks looking turn turns turned become becomes stay stays"""
)
PREPOSITIONS = _words(
    """of in into on onto with without from to for at by over under inside outside through across around
    between beside behind near against along like until till after before about above below within per"""
)
CONJUNCTIONS = _words(
    "and or but so then now because if when once while as since although though than okay ok"
)
NUMBERS = _words(
    """one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty
    sixty hundred thousand dozen half quarter quarters third thirds fourth fourths couple few several"""
)
# These say nothing, and may stand between a cue and its word: "we'll just plate it".
SKIPPED = _words(
    """just also really very actually basically simply already still always never usually probably maybe
    definitely literally obviously totally absolutely pretty quite too not even only super um uh"""
)
FUNCTION_WORDS = DETERMINERS | OBJECT_PRONOUNS | VERB_CUES | PREPOSITIONS | CONJUNCTIONS | SKIPPED
FUNCTION_WORDS |= _words(
    """am is are was were be been being do does did doing done have has had having there here where what
    which who why how all both either neither other others more most much many less no yes yeah oh well
    right alright up down out off back away again aside ahead together first second next last same such own
    enough else ever yet almost later today something anything nothing everyone everybody someone anyone
    myself itself themselves mine yours ones hey hi hello wow ah mm mmm hmm yum kinda sure finally anyway
    instead especially approximately exactly none often plenty whatever whether unless sometimes rather far
    soon"""
)
# Content words by grammar, which tell nothing about a picture.
FILLERS = _words(
    """go get want need know think see say tell mean let make use try like love start keep give come look
    show become seem happen call guess hope thank subscribe welcome feel find stay continue begin prefer
    recommend nice good great little bit lot thing stuff kind sort way guy perfect beautiful delicious
    amazing awesome lovely wonderful easy able ready favorite favourite best better important different real
    extra incredible simple popular enjoy"""
)

UNITS = _words(
    """cup teaspoon tablespoon tsp tbsp spoonful handful ounce oz pound lb gram kilo kilogram ml milliliter
    liter litre quart pint gallon inch centimeter pinch dash splash degree percent fahrenheit celsius"""
)
ABSTRACT_NOUNS = UNITS | _words(
    """minute hour day night week month year time moment morning evening while video channel recipe comment
    link description episode people folk friend family home world life idea reason problem point step part
    side end top bottom middle center centre edge rest amount size shape type style version method process
    flavor flavour taste texture color colour smell heat temperature consistency difference fact case place
    order course matter ingredient product control reduction piece touch bunch number name question tip
    trick secret result level area work job fun bite dinner lunch breakfast meal cooking air batch choice
    word money beginning"""
)
UNLISTED_NOUNS = _words("bar pan remote tin top")
# The dictionary also has these as nouns, and gives no frequencies.
USUALLY_VERBS = _words(
    """add bake beat blend boil break bring burn chop clean close coat combine cook cool cover crack crush
    cut dice dip drain drizzle drop dry eat fill finish flip fold fry grab grate grind heat help hold leave
    lift melt mince mix move open peel pick place pop pour press pull push put reduce remove rinse roast
    roll rub run saute scoop scrape sear season serve set shake simmer sit slice soak spread sprinkle
    squeeze stick stir take taste throw toss transfer turn wait wash watch whisk wipe work wrap"""
)
USUALLY_ADJECTIVES = _words(
    """black blue brown green grey gray orange pink purple red white yellow golden dark light whole cold hot
    warm wet raw sweet sour flat round square deep thick thin fine high low medium large small big long
    short crisp smooth soft tender full empty fresh clear regular plain dry clean cool open"""
)

# "Orange slices" show an orange, and "orange juice" does not.
PARTS = _words("slice piece wedge segment half peel zest chunk")
PRODUCTS = _words(
    """juice sauce stock broth bouillon powder paste puree ketchup vinegar cider extract syrup soup starch
    seasoning jam"""
)
