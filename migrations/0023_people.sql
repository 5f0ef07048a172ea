-- People who sign in through an OpenID Connect provider, and the sessions and tokens that are theirs.

CREATE TABLE people (
    id           text COLLATE "C" PRIMARY KEY,
    issuer       text NOT NULL,
    subject      text NOT NULL,
    name         text NOT NULL,
    groups       text[] NOT NULL,
    rights       text[] NOT NULL,
    gated        bool NOT NULL,
    signed_in_at timestamptz NOT NULL,
    endings      int8 NOT NULL DEFAULT 0,
    UNIQUE (issuer, subject)
);
COMMENT ON COLUMN people.groups IS 'As the provider gave them at the last sign-in.';
COMMENT ON COLUMN people.rights IS 'ROLE:GLOB items, worked out from the groups at each sign-in and each start of a node.';
COMMENT ON COLUMN people.endings IS 'How often an admin has ended their tokens. A request that began before that makes none.';

ALTER TABLE tokens
    ADD COLUMN person_id text COLLATE "C" REFERENCES people,
    ADD COLUMN also_reads text[] NOT NULL DEFAULT '{}';
CREATE INDEX tokens_by_person ON tokens (person_id) WHERE person_id IS NOT NULL;
COMMENT ON COLUMN tokens.person_id IS 'Such a token works only while it lies within the rights of that person.';
COMMENT ON COLUMN tokens.also_reads IS 'Globs of further projects, in which it has just the role read.';

ALTER TABLE sessions
    ALTER COLUMN token_id DROP NOT NULL,
    ADD COLUMN person_id text COLLATE "C" REFERENCES people,
    ADD CHECK ((token_id IS NULL) <> (person_id IS NULL));
COMMENT ON TABLE sessions IS 'A session may do what its token or its person may, and ends with that.';

CREATE TABLE spent_sign_ons (
    state      text COLLATE "C" PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
COMMENT ON TABLE spent_sign_ons IS 'Sign-ons that have opened a session, and so open no second one.';

ALTER TABLE webhooks
    ADD COLUMN person_id text COLLATE "C" REFERENCES people,
    ADD COLUMN person_endings int8,
    ADD COLUMN person_rights text[];
COMMENT ON COLUMN webhooks.person_endings IS 'The person''s count when they made it. It ends when that rises.';
COMMENT ON COLUMN webhooks.person_rights IS 'Their rights as an admin then. It sends only while they have those.';
